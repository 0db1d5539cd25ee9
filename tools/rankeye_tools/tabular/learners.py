"""What `rankeye fit` can fit."""

from typing import NamedTuple


class Learner(NamedTuple):
    estimator: str  # its name in rankeye_models
    task: str  # "classes", "value", or "none" if it needs no target
    summary: str


LEARNERS = {
    "svc": Learner("SVC", "classes", "classes"),
    "svr": Learner("SVR", "value", "a quantity"),
    "rvc": Learner("RVC", "classes", "classes with probabilities, from few vectors"),
    "rvr": Learner("RVR", "value", "a quantity with error bars, from few vectors"),
    "open-set": Learner("CalibratedOpenSetSVC", "classes", "classes, or unknown"),
    "one-class": Learner("CalibratedOpenSetSVC", "none", "normal, or unknown"),
    "clusters": Learner("SwapClustering", "none", "a cluster's number, or unknown"),
    "two-step-clusters": Learner("TwoStepClustering", "none", "the same, with soft margins"),
}
