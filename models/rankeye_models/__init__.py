"""Learning, off the device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankeye_models.clustering.estimators import SwapClustering, TwoStepClustering
    from rankeye_models.exporting.bundling import export
    from rankeye_models.exporting.unpacking import ExportError
    from rankeye_models.gallery.enrolment import enrol
    from rankeye_models.novelty.estimator import CalibratedOpenSetSVC
    from rankeye_models.rvm.estimators import RVC, RVR
    from rankeye_models.svm.estimators import SVC, SVR
    from rankeye_models.svm.open_set_svc import OpenSetSVC
    from rankeye_models.windows import Windows

__all__ = [
    "RVC",
    "RVR",
    "SVC",
    "SVR",
    "CalibratedOpenSetSVC",
    "ExportError",
    "OpenSetSVC",
    "SwapClustering",
    "TwoStepClustering",
    "Windows",
    "enrol",
    "export",
]

# Names load on first use: importing scikit-learn takes a second, which training on faces need not pay.
_HOMES = {
    "enrol": "gallery.enrolment",
    "export": "exporting.bundling",
    "ExportError": "exporting.unpacking",
    "OpenSetSVC": "svm.open_set_svc",
    "CalibratedOpenSetSVC": "novelty.estimator",
    "Windows": "windows",
    "SVC": "svm.estimators",
    "SVR": "svm.estimators",
    "RVC": "rvm.estimators",
    "RVR": "rvm.estimators",
    "SwapClustering": "clustering.estimators",
    "TwoStepClustering": "clustering.estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
