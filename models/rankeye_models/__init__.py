"""Learning: galleries of faces and objects, and estimators for tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankeye_models.clustering.estimators import SwapClustering, TwoStepClustering
    from rankeye_models.exporting.bundling import export
    from rankeye_models.exporting.unpacking import ExportError
    from rankeye_models.gallery.enrolment import enrol, enrol_objects
    from rankeye_models.gallery.gallery import Gallery, MismatchError
    from rankeye_models.gallery.origins import Origin
    from rankeye_models.novelty.estimator import CalibratedOpenSetSVC
    from rankeye_models.objects.models import object_model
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
    "Gallery",
    "MismatchError",
    "OpenSetSVC",
    "Origin",
    "SwapClustering",
    "TwoStepClustering",
    "Windows",
    "enrol",
    "enrol_objects",
    "export",
    "object_model",
]

# Names load on first use: importing scikit-learn takes a second, which training on faces need not pay.
_HOMES = {
    "enrol": "gallery.enrolment",
    "enrol_objects": "gallery.enrolment",
    "Gallery": "gallery.gallery",
    "MismatchError": "gallery.gallery",
    "Origin": "gallery.origins",
    "object_model": "objects.models",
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
