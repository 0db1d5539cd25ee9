"""The table side as a user meets it: "unknown" by default, an honest score, and the speed of a window."""

import contextlib
import io
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rankeye import Machine
from rankeye.series.spectrum import bins_for
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.machines import CALLS, compared_microseconds, onnx_runner
from rankeye_lab.benchmarks.table_data import Split, load_split
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import take_turns
from rankeye_models import CalibratedOpenSetSVC, OpenSetSVC, Windows, export
from rankeye_models.kernels import Floats
from rankeye_tools.cli import main

KNOWN = {"letter": 15, "pendigits": 6, "usps": 6}  # the first so many classes
FALSE_ALARMS = 0.05
STATES = "off", "low", "medium", "high"
SITES = "kitchen", "office", "outdoors"
WINDOW = 200


def unknown(bench: Bench) -> Iterator[Table]:
    columns = ["CalibratedOpenSetSVC", "Its estimate", "SVC and a gate", "OpenSetSVC.fit", "partial_fit"]
    table = Table("Right; unknown named", columns)
    for name, count in KNOWN.items():
        split = load_split(bench.data, name)
        labels, y = np.unique(split.y, return_inverse=True)
        split = split._replace(y=y, test_y=np.searchsorted(labels, split.test_y)).trained_on(y < count)
        table.add(f"{name}, {count} of {len(labels)} known", _unknown_cells(split, split.test_y < count))
    yield table


def _unknown_cells(split: Split, known: Any) -> list[str]:
    def cell(answers: Any, accepted: Any) -> str:
        return (
            f"{np.mean((accepted & (answers == split.test_y))[known]):.1%}; {np.mean(accepted[~known]):.1%}"
        )

    def at_false_alarms(answers: Any, scores: Floats) -> str:
        return cell(answers, scores >= np.quantile(scores[known], FALSE_ALARMS))

    model = CalibratedOpenSetSVC().fit(split.x, split.y)
    answers = np.array(export(model, None, split.x).machine().predict_many(split.test_x), float)
    cells = [cell(answers, ~np.isnan(answers)), f"{model.strangers_named_:.1%}"]
    x, y, test, _ = split.standardised()
    distances = NearestNeighbors(n_neighbors=1).fit(x).kneighbors(test)[0][:, 0]
    cells.append(at_false_alarms(SVC(C=10).fit(x, y).predict(test), -distances))
    online = OpenSetSVC(gamma=1 / x.shape[1])
    for rows in np.array_split(np.arange(len(x)), 20):
        online.partial_fit(x[rows], y[rows])
    for plain in OpenSetSVC(gamma=1 / x.shape[1]).fit(x, y), online:
        decisions = plain.class_decisions(test)
        cells.append(at_false_alarms(decisions.argmax(axis=1), decisions.max(axis=1)))
    return cells


def logs(bench: Bench) -> Iterator[Table]:
    fan, gas = bench.data / "logs" / "fan", bench.data / "logs" / "gas"
    test = {folder.name: _windows(folder) for folder in (fan / "test").iterdir()}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "m.rkb")

        def share(windows: Any, wanted: str | None) -> float:
            return Machine.load(path).predict_many(windows).count(wanted) / len(windows)

        def states_row(label: str) -> None:
            right = np.mean([share(test[state], state) for state in STATES])
            named = np.mean([1 - share(test[state], None) for state in test if state not in STATES])
            table.add(label, [f"{right:.1%}", f"{named:.1%}"])

        table = Table(f"The fan, --window {WINDOW}", ["Known right", "Other states named"])
        _command("fit", fan / "train", "--window", WINDOW, "--learner", "open-set", "-o", path)
        states_row("open-set")
        files, remounted = sorted((fan / "remounted" / "low").iterdir()), _windows(fan / "remounted" / "low")
        first = len(files) // 4
        table.add("Remounted", [f"{share(remounted[first:], 'low'):.1%}", ""])
        _command("add", path, "low", *files[:first])
        table.add(
            "Remounted, after add with its first quarter", [f"{share(remounted[first:], 'low'):.1%}", ""]
        )
        states_row("The first mounting, after that add")
        _command("fit", fan / "train" / "low", "--window", WINDOW, "--learner", "one-class", "-o", path)
        others = np.mean([share(test[state], "normal") for state in test if state != "low"])
        table.add("one-class on low", [f"{share(test['low'], 'normal'):.1%}", f"{others:.1%}"])
        yield table

        table = Table("Gas, fitted at", ["Printed score", "At another site", "Warns"])
        for sites in [SITES[:1], *([site for site in SITES if site != third] for third in SITES)]:
            printed = _command("fit", *(gas / site for site in sites), "-o", path)
            other = next(site for site in SITES if site not in sites)
            scores = [
                re.findall(r"accuracy (\S+%)", out)[0]
                for out in (printed, _command("evaluate", path, gas / other))
            ]
            table.add(
                " and ".join(sites),
                [scores[0], f"{scores[1]} ({other})", "yes" if "Warning" in printed else "no"],
            )
        yield table


def window_speed(bench: Bench) -> Iterator[Table]:
    parts = [_windows(bench.data / "logs" / "fan" / "train" / state) for state in STATES]
    x, y = np.vstack(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
    ours = make_pipeline(windows := Windows(WINDOW), StandardScaler(), SVC(C=10)).fit(x, y)
    machine, describe = export(ours, None, x).machine(), _numpy_features(windows)
    features = np.array([describe(window) for window in x])
    peer = make_pipeline(StandardScaler(), SVC(C=10, decision_function_shape="ovo")).fit(features, y)
    onnx, _ = onnx_runner(peer, features)
    stream, arrays = machine.stream(), list(x[:: len(x) // CALLS][:CALLS])
    lists = [window.tolist() for window in arrays]

    def peers(given: list[Any]) -> list[Callable[[int], object]]:
        return [
            lambda _: [peer.predict(describe(window)[None]) for window in given],
            lambda _: [onnx(describe(window)[None].astype("f4")) for window in given],
        ]

    table = Table("A window", ["rankeye", "numpy and scikit-learn", "numpy and onnxruntime"])
    jobs = [lambda _: [machine.predict(window) for window in arrays], *peers(arrays)]
    table.add("As an array", compared_microseconds(take_turns(jobs, range(15)), CALLS))
    jobs = [lambda _: [list(map(stream.push, window)) for window in lists], *peers(lists)]
    table.add("As rows of Python floats", compared_microseconds(take_turns(jobs, range(15)), CALLS))
    yield table


def _numpy_features(windows: Windows) -> Callable[[Any], Floats]:
    """The same features in floats, with all columns done at once and everything constant made beforehand."""
    edges, n = np.frombuffer(windows.section_["edges"], "<i4").astype(np.intp), np.arange(WINDOW)
    taper, widths = 4 * (n + 1) * (WINDOW - n) / (WINDOW + 1) ** 2, np.diff(edges) * WINDOW
    mean = np.full(WINDOW, 1 / WINDOW)

    def describe(window: Any) -> Floats:
        columns = np.asarray(window).T
        level = columns @ mean
        d = columns - level[:, None]
        squares = d * d
        variance = squares @ mean
        powers = np.abs(np.fft.rfft(d * taper, 2 * bins_for(WINDOW))) ** 2
        bands = np.add.reduceat(powers, edges[:-1], axis=1) / widths
        logs = np.log2(np.concatenate([variance, (squares * squares) @ mean / variance**2, bands.ravel()]))
        return np.concatenate([level, (squares * d) @ mean / variance**1.5, logs])

    return describe


def _windows(folder: Path) -> Floats:
    return np.array([np.loadtxt(file, delimiter=",") for file in sorted(folder.iterdir())])


def _command(*arguments: object) -> str:
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        status = main(list(map(str, arguments)))
    if status:
        raise ValueError(errors.getvalue().strip())
    return out.getvalue()
