"""Learn from a table of readings, score the result on held-out rows, and write a bundle."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

from rankeye.files import check_bundle_path
from rankeye_tools.options import whole_number
from rankeye_tools.tabular.examples import Examples, read_examples
from rankeye_tools.tabular.learners import LEARNERS
from rankeye_tools.tabular.table import add_table_options
from rankeye_tools.terminal import complain, counted, printable

# Options that go to the estimator under the same name.
SETTINGS: dict[str, dict[str, Any]] = {
    "kernel": {"choices": ("rbf", "linear", "poly"), "help": "default: rbf, the Gaussian"},
    "C": {"type": float, "help": "the cost of an error, for svc and svr (default: 10)"},
    "gamma": {"type": float, "help": "higher is a narrower kernel (default: 1 / columns, once scaled)"},
    "degree": {"type": int, "help": "of the poly kernel (default: 3)"},
    "coef0": {"type": float, "help": "the poly kernel's constant (default: 0)"},
    "epsilon": {"type": float, "help": "the error that svr ignores, in standard deviations (default: 0.1)"},
    "nu": {"type": float, "help": "the share of rows that may be unknown (default: 0.05)"},
    "n_clusters": {"type": int, "metavar": "N", "help": "the number of clusters (default: 3)"},
    "coupling": {"type": float, "help": "how far classes or clusters are pushed apart"},
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="CSV or libsvm text, or - for standard input")
    parser.add_argument("-o", "--output", required=True, metavar="BUNDLE", help="the bundle to write")
    parser.add_argument("--target", metavar="COLUMN", help="the column to learn")
    summaries = "; ".join(f"{name}: {learner.summary}" for name, learner in LEARNERS.items())
    parser.add_argument(
        "--learner", choices=LEARNERS, help=f"{summaries} (default: svc or svr, by the target)"
    )
    parser.add_argument("--group", metavar="COLUMN", help="hold out rows that share its value together")
    parser.add_argument("--tune", action="store_true", help="choose C and gamma by cross-validation")
    parser.add_argument(
        "--jobs", type=whole_number, default=-1, metavar="N", help="tune on N cores (default: all)"
    )
    parser.add_argument(
        "--no-scale", action="store_true", help="do not standardise the columns and the target"
    )
    parser.add_argument(
        "--max-bytes", type=whole_number, metavar="N", help="drop vectors until the bundle fits"
    )
    add_table_options(parser)
    group = parser.add_argument_group("the learner's settings")
    for name, description in SETTINGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **description)


def run(options: Namespace) -> None:
    check_bundle_path(options.output)  # before the work, not after it
    examples = read_examples(options, LEARNERS[options.learner].task if options.learner else None)
    for note in examples.notes:
        complain(note)
    with warnings.catch_warnings(record=True) as caught:
        _learn(examples, options)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        complain(message)


def _learn(examples: Examples, options: Namespace) -> None:
    # scikit-learn takes a second to import, which a bad table should not wait for.
    from rankeye_models.exporting.bundling import Report, export
    from rankeye_tools.tabular.learning import HELD_OUT_FOLDS, Data, Recipe, describe_score, tune

    name = options.learner or ("svr" if examples.quantities else "svc")
    settings = {key: value for key in SETTINGS if (value := getattr(options, key)) is not None}
    recipe = Recipe.of(LEARNERS[name], settings, scaled=not options.no_scale)
    data = Data.of(examples)
    _say(f"Learning {_subject(examples)} by {name}, from {_source(len(data.y), examples.columns)}")

    def build(rows: Data, path: str | None) -> Report:
        model = recipe.using({"verbose": sys.stderr.isatty()}).fit(rows)
        return export(
            model,
            path,
            rows.x,
            y=rows.y,
            max_bytes=options.max_bytes,
            columns=examples.columns,
            target=examples.target,
        )

    if options.tune and not examples.target:
        raise ValueError("--tune needs a target: without one, the widest kernel would always win")
    splits = data.splits(HELD_OUT_FOLDS)
    if options.tune:  # never on the held-out rows, whose score would then flatter
        best = tune(recipe, data.take(splits[0][0]) if splits else data, settings, options.jobs)
        recipe = recipe.using(best)
        _say("Tuned: " + " ".join(f"--{key} {value:g}" for key, value in best.items()))
    if splits:
        train, test = map(data.take, splits[0])
        groups = "" if test.groups is None else f" in {counted(len(set(test.groups)), 'group')}"
        score = describe_score(build(train, None).machine(), test)
        _say(f"Held out {counted(len(test.y), 'row')}{groups}: {score}")
    else:
        _say("Too few rows or groups to hold any out, so there is no score")
    _say(f"Wrote {options.output}, fitted on all rows: {build(data, options.output)}")


def _subject(examples: Examples) -> str:
    if examples.labels:
        return f"{counted(len(set(examples.labels)), 'class', 'classes')} of {examples.target!r}"
    return f"the quantity {examples.target!r}" if examples.quantities else "without a target"


def _source(rows: int, columns: list[str]) -> str:
    """The columns are named, so that a serial number or a date among them is noticed."""
    shown = columns if len(columns) <= 12 else [*columns[:9], "...", *columns[-2:]]
    return f"{counted(rows, 'row')} of {counted(len(columns), 'column')}: {', '.join(shown)}"


def _say(line: str) -> None:
    print(printable(line), flush=True)
