"""What a bundle takes in: its columns' names, and the first step of a pipeline if that is not affine.

`Windows` and `SimpleImputer` become fields of their own, which the runtime applies before its scaling.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.utils.validation import check_array

from rankeye_models.exporting.unpacking import ExportError, call_on_array, dense, selection
from rankeye_models.kernels import Floats
from rankeye_models.novelty.metric import Metric
from rankeye_models.windows import Windows


@dataclass(frozen=True, eq=False)
class Inputs:
    given: Floats  # the sample, as the estimator takes it
    x: Floats  # the sample, as the scaling gets it
    steps: list[Any]  # those that the scaling must do
    fields: dict[str, Any]


def read_inputs(estimator: Any, steps: list[Any], sample: Any, columns: Sequence[str] | None) -> Inputs:
    first = steps[0] if steps else None
    if isinstance(first, Windows):
        given = np.asarray(sample, float)
        fields = {"windows": first.section_, "columns": _names(columns, [], first.n_columns_)}
        return Inputs(given, first.transform(given), steps[1:], fields)

    fitted, present = list(getattr(estimator, "feature_names_in_", [])), list(getattr(sample, "columns", []))
    if fitted and present:
        if missing := [name for name in fitted if name not in present]:
            raise ExportError(f"the sample has no column {missing[0]!r}")
        sample = sample[fitted]
    finite = "allow-nan" if type(first) is SimpleImputer else True
    given = dense(check_array(sample, accept_sparse=True, ensure_all_finite=finite, input_name="sample"))
    if given.shape[1] != (width := getattr(estimator, "n_features_in_", given.shape[1])):
        raise ExportError(f"the sample has {given.shape[1]} columns, and the model takes {width}")
    usual = fitted or (present if all(isinstance(name, str) for name in present) else [])
    fields = {"columns": _names(columns, usual, width)}
    if type(first) is SimpleImputer:
        return _imputing(first, given, steps[1:], fields)
    return Inputs(given, given, steps, fields)


def codes_section(codes: Iterable[tuple[int, float]]) -> dict[str, Any] | None:
    """The bundle's `codes`, from pairs of a column's position and a value that means no reading there."""
    pairs = np.array(list(codes), float).reshape(-1, 2)
    columns, values = pairs[:, 0].astype("<i4").tobytes(), pairs[:, 1].astype("<f8").tobytes()
    return {"count": len(pairs), "columns": columns, "values": values} if len(pairs) else None


def _names(columns: Sequence[str] | None, usual: list[str], width: int) -> list[str]:
    names = ([] if columns is None else list(columns)) or usual
    if names and not len(names) == len(set(names)) == width:
        raise ExportError(f"columns must be {width} different names")
    return [str(name) for name in names]


def _imputing(imputer: Any, given: Floats, later_steps: list[Any], fields: dict[str, Any]) -> Inputs:
    if imputer.add_indicator:
        raise ExportError("cannot export SimpleImputer(add_indicator=True): a bundle adds no columns")
    kept = ~np.isnan(np.asarray(imputer.statistics_, float))  # it drops a column that was always missing
    filled = call_on_array(imputer.transform, given)
    x, fills = np.zeros_like(given), np.zeros(len(kept))
    x[:, kept], fills[kept] = filled, imputer.statistics_[kept]
    code = imputer.missing_values
    if isinstance(code, int | float | np.number) and not np.isnan(code):
        fields["codes"] = codes_section((column, float(code)) for column in range(len(kept)))
    dropping = Metric(np.zeros(len(kept)), selection(kept))
    return Inputs(given, x, [dropping, *later_steps], fields | {"fills": fills.astype("<f8").tobytes()})
