"""Exported machines beside scikit-learn and onnxruntime, all running the same fitted model."""

import warnings
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.table_data import load_split
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import take_turns
from rankeye_models import export

CALLS = 50  # of one row each, timed together: reading the clock costs as much as a small machine
BATCH = 500
COLUMNS = ["rankeye", "scikit-learn", "onnxruntime"]


def measure(bench: Bench) -> Iterator[Table]:
    peers = f"scikit-learn {version('scikit-learn')}, onnxruntime {version('onnxruntime')}"
    single = Table("One row", COLUMNS)
    batch = Table(f"A row in a batch of {BATCH}", COLUMNS, f"{peers}.")
    made = Table("The bundle", ["Vectors", "Bits", "Bytes", "ONNX bytes", "Agreement on unseen rows"])
    for name, x, y, test in _problems(bench.data):
        regression = name == "concrete"
        model = (SVR(C=10) if regression else SVC(C=10, decision_function_shape="ovo")).fit(x, y)
        report = export(model, None, x)
        ours = report.machine()
        onnx, onnx_size = onnx_runner(model, x)

        doubles = np.resize(test, (BATCH, x.shape[1]))
        singles = doubles.astype("f4")
        jobs = [
            _each(ours.predict, doubles),
            _each(model.predict, doubles[:, None]),
            _each(onnx, singles[:, None]),
        ]
        single.add(name, compared_microseconds(take_turns(jobs, list(range(0, BATCH, CALLS)) * 3), CALLS))
        jobs = [_whole(ours.predict_many, doubles), _whole(model.predict, doubles), _whole(onnx, singles)]
        batch.add(name, compared_microseconds(take_turns(jobs, range(7)), BATCH))

        answers, wanted = np.array(ours.predict_many(test)), model.predict(test)
        if regression:
            agreement = f"within {np.abs(answers - wanted).max() / y.std():.2%} of the target's deviation"
        else:
            agreement = f"{np.mean(answers == wanted):.2%} of {len(test):,} labels"
        sizes = [f"{report.size:,}", f"{onnx_size:,} ({onnx_size / report.size:.1f}×)"]
        made.add(name, [f"{report.vectors:,}", str(report.bits), *sizes, agreement])
    yield from (single, batch, made)


def _problems(data: Path) -> Iterator[tuple[str, Any, Any, Any]]:
    """Each table's name, training rows, their targets, and test rows."""
    for name in "USPS", "pendigits", "satimage":
        x, labels, test, _ = load_split(data, name.lower())
        yield name, x, np.unique(labels, return_inverse=True)[1], test
    x, y, _, _ = load_split(data, "concrete")
    unseen = np.arange(len(x)) % 10 == 0
    yield "concrete", x[~unseen], y[~unseen], x[unseen]


def onnx_runner(model: Any, x: Any) -> tuple[Callable[[Any], object], int]:
    """At its fastest: one thread, single precision, only the answer fetched, and no scores rearranged."""
    import onnxruntime
    from skl2onnx import to_onnx

    with warnings.catch_warnings(action="ignore"):
        options = {"zipmap": False} if hasattr(model, "classes_") else None
        data = to_onnx(model, x[:1].astype("f4"), options=options).SerializeToString()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(data, settings)
    wanted = [session.get_outputs()[0].name]
    return lambda rows: session.run(wanted, {"X": rows}), len(data)


def _each(predict: Callable[[Any], object], rows: Any) -> Callable[[int], object]:
    ready = list(rows)
    return lambda start: [predict(row) for row in ready[start : start + CALLS]]


def _whole(predict: Callable[[Any], object], rows: Any) -> Callable[[int], object]:
    return lambda _: predict(rows)


def compared_microseconds(seconds: list[float], rows: int) -> list[str]:
    ours, *peers = (1e6 * time / rows for time in seconds)
    return [f"{ours:.1f} µs", *(f"{time:.1f} µs ({time / ours:.1f}×)" for time in peers)]
