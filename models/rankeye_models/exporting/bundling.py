"""`export`: try the precisions in turn, keep the first that gives the model's answers, and write it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from rankeye import Machine, bundle
from rankeye.bundle import BundleError, FilePath
from rankeye.files import check_replacing, write_atomically
from rankeye_models.exporting.agreement import Agreement, Reference
from rankeye_models.exporting.inputs import read_inputs
from rankeye_models.exporting.integers import FAST_LENGTH, Precision, machine_fields
from rankeye_models.exporting.shrinking import MOST_KEPT, evenly, rank_vectors, shrink
from rankeye_models.exporting.unpacking import ExportError, Unpacked, call_on_array, split, unpack
from rankeye_models.kernels import Floats, Linear

SMALL = Precision(8, headroom=8, longest=FAST_LENGTH)
# Each gives up something for finer steps: the fast path, then headroom.
FINE = [Precision(16, 8, FAST_LENGTH), Precision(16, 8), Precision(16, 4), Precision(16, 2)]
# Compensation solves a system for each pair of classes, and among so many the weights outweigh the vectors.
PLAIN = Precision(16, 8, FAST_LENGTH, compensated=False)
MANY_OUTPUTS = 1000
CHECKED_ROWS = 300
WORTH_HALVING = 1 << 15  # values in the vectors; with fewer, 8 bits would save too little to risk a label


@dataclass(frozen=True)
class Report:
    """What `export` made. Print it for a summary."""

    data: bytes = field(repr=False)
    bits: int
    vectors: int
    agreement: Agreement
    shrunk_from: int | None = None  # the model's count of vectors, if `max_bytes` cost some

    @property
    def size(self) -> int:
        return len(self.data)

    def machine(self) -> Machine:
        return Machine(bundle.decode(self.data, "the bundle"))

    def __str__(self) -> str:
        count = f"{self.vectors:,}" + (f" of {self.shrunk_from:,}" if self.shrunk_from else "")
        made = f"{self.size:,} bytes, {count} vectors in {self.bits} bits"
        return f"{made}. Against the float model, {self.agreement}."


def export(
    estimator: Any,
    path: FilePath | None,
    sample: Any,
    *,
    y: Any = None,
    max_bytes: int | None = None,
    columns: Sequence[str] | None = None,
    target: str = "",
    replace: bool = False,
) -> Report:
    """Write a fitted estimator, with the steps of its pipeline, as a bundle for `rankeye.Machine`.

    `sample` is rows as the estimator takes them, usually the training set. It sets each column's range, and
    the agreement is measured on it. A model that cannot be reproduced raises ExportError, and nothing is
    written. Given the sample's true answers `y`, rounding that adds next to nothing to the model's own error
    is accepted too.

    With `max_bytes`, vectors are dropped until the bundle fits, and the report gives the cost. `columns`
    default to the names that the estimator was fitted with. With no `path`, nothing is written. A bundle of
    faces or objects at `path` is written over only with `replace`.
    """
    check_is_fitted(estimator)
    if path is not None:
        check_replacing(path, "tables", replace=replace)
    steps, expansion = split(estimator)
    inputs = read_inputs(estimator, steps, sample, columns)
    model = unpack(inputs.steps, expansion, inputs.x.shape[1])
    if y is not None and (y := np.ravel(y)).shape != (len(inputs.x),):
        raise ExportError(f"the sample has {len(inputs.x):,} rows, and y has {len(y):,} answers")
    reference = Reference(model, inputs.x, y)
    # The estimator's own `predict` is slow, so a few hundred rows vouch for the way it was taken apart.
    own = call_on_array(estimator.predict, evenly(inputs.given, CHECKED_ROWS))
    reference.check_unpacking(model, evenly(inputs.x, CHECKED_ROWS), own, type(estimator).__name__)
    report = _Maker(model, inputs.x, reference, inputs.fields | {"target": target}).make(max_bytes)
    if path is not None:
        write_atomically(path, report.data)
    return report


def make_bundle(
    estimator: Any,
    x: Floats,
    y: NDArray[Any] | None,
    fields: dict[str, Any],
    max_bytes: int | None,
    checked: int,
) -> Report:
    """The bundle of an estimator that was fitted on `x`, which is rows or the features of windows.

    `fields` describe the input and the answer: `columns`, `target`, and any `windows` or `codes`. The
    agreement is measured on at most `checked` rows.
    """
    model = unpack(*split(estimator), x.shape[1])
    return _Maker(model, x, Reference(model, x, y, checked), fields).make(max_bytes)


class _Maker:
    def __init__(self, model: Unpacked, x: Floats, reference: Reference, fields: dict[str, Any]) -> None:
        self.model, self.x, self.z, self.fields = model, x, model.transform(x), fields
        self.reference = reference
        self.linear = isinstance(model.expansion.kernel, Linear)

    def make(self, max_bytes: int | None) -> Report:
        return self.faithful() if max_bytes is None else self.within(max_bytes)

    def encode(self, model: Unpacked, precision: Precision) -> bytes:
        try:
            return bundle.encode(machine_fields(model, self.x, self.z, precision) | self.fields)
        except BundleError as error:
            raise ExportError(f"the model does not fit the integer machine: {error}") from None

    def measure(self, data: bytes) -> Report:
        top = bundle.decode(data, "the bundle")
        machine = top.fields["machine"]
        if top.has("windows"):  # the sample is their features already
            top.fields |= {"windows": None, "codes": None, "columns": []}
        return Report(data, machine["bits"], machine["count"], self.reference.compare(Machine(top)))

    def faithful(self) -> Report:
        halve = self.model.expansion.vectors.size >= WORTH_HALVING and not self.linear
        reports: list[Report] = []
        first = [PLAIN] if len(self.model.expansion.biases) > MANY_OUTPUTS else [SMALL] if halve else []
        for precision in [*first, *FINE]:
            data = self.encode(self.model, precision)
            if len(data) <= bundle.MAX_BYTES and all(data != report.data for report in reports):
                reports.append(self.measure(data))
                if reports[-1].agreement.is_close():
                    return reports[-1]
        if not reports:
            raise ExportError(
                f"the bundle would pass the limit of {bundle.MAX_BYTES >> 20} MiB: set max_bytes"
            )
        return _best(reports)

    def within(self, max_bytes: int) -> Report:
        max_bytes = min(max_bytes, bundle.MAX_BYTES)
        if len(self.encode(self.model, FINE[0])) <= max_bytes:
            return self.faithful()
        if self.linear:
            raise ExportError(f"a linear model cannot shrink, and this one needs over {max_bytes:,} bytes")
        reports = [r for p in (SMALL, FINE[0]) if (r := self.shrunk(p, max_bytes))]
        if not reports:
            raise ExportError(f"max_bytes={max_bytes:,} leaves no room for even one vector")
        return min(reports, key=lambda report: (-(report.agreement.labels or 0), report.agreement.error))

    def shrunk(self, precision: Precision, max_bytes: int) -> Report | None:
        expansion = self.model.expansion
        count = total = len(expansion.vectors)
        data, order = self.encode(self.model, precision), None
        while len(data) > max_bytes:
            count = min(count * max_bytes // len(data), MOST_KEPT)
            if count == 0:
                return None
            order = rank_vectors(expansion, count) if order is None else order
            count = min(count, len(order))
            smaller = shrink(expansion, order[:count], self.z)
            data = self.encode(dataclasses.replace(self.model, expansion=smaller), precision)
        return dataclasses.replace(self.measure(data), shrunk_from=total if count < total else None)


def _best(reports: list[Report]) -> Report:
    """Of those that agree well enough, the first whose error is near the least."""
    enough = [report for report in reports if report.agreement.is_enough()]
    if not enough:
        best = min((report.agreement for report in reports), key=lambda agreement: agreement.error)
        remedy = "Scale the columns, remove wild values, or pass y to judge by the model's own error"
        raise ExportError(f"16 bits cannot reproduce this model: {best}. {remedy}")
    least = min(report.agreement.error for report in enough)
    return next(report for report in enough if report.agreement.error <= max(2 * least, 1e-4))
