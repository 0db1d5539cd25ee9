"""Learn from logs of sensor readings, score the result on held-out rows, and write a bundle."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from rankeye.files import check_replacing, write_atomically
from rankeye_tools.options import rate, whole_number
from rankeye_tools.tabular.learners import LEARNERS
from rankeye_tools.tabular.logs import Wanted, read_logs
from rankeye_tools.tabular.table import TableFormat, add_table_options
from rankeye_tools.terminal import complain

# Options that go to the estimator under the same name.
SETTINGS: dict[str, dict[str, Any]] = {
    "false_alarms": {
        "type": rate,
        "metavar": "RATE",
        "help": "the share of known rows that may be refused (default: 0.05)",
    },
    "kernel": {"choices": ("rbf", "linear", "poly"), "help": "default: rbf, the Gaussian"},
    "C": {"type": float, "help": "the cost of an error, for svc and svr (default: 10)"},
    "gamma": {"type": float, "help": "higher is a narrower kernel (default: 1 / columns, once scaled)"},
    "degree": {"type": int, "help": "of the poly kernel (default: 3)"},
    "coef0": {"type": float, "help": "the poly kernel's constant (default: 0)"},
    "epsilon": {"type": float, "help": "the error that svr ignores, in standard deviations (default: 0.1)"},
    "nu": {"type": float, "help": "the share of rows that lie outside a cluster's or class's own margin"},
    "n_clusters": {"type": int, "metavar": "N", "help": "the number of clusters (default: 3)"},
    "coupling": {"type": float, "help": "how far classes or clusters are pushed apart"},
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "logs",
        nargs="+",
        metavar="LOGS",
        help="tables, a folder with a folder for each class, or - for standard input",
    )
    parser.add_argument("-o", "--output", required=True, metavar="BUNDLE", help="the bundle to write")
    parser.add_argument("--target", metavar="COLUMN", help="the column to learn")
    summaries = "; ".join(f"{name}: {learner.summary}" for name, learner in LEARNERS.items())
    parser.add_argument(
        "--learner", choices=LEARNERS, help=f"{summaries} (default: svc or svr, by the target)"
    )
    parser.add_argument("--window", type=whole_number, metavar="N", help="learn from windows of N rows")
    parser.add_argument(
        "--step",
        type=whole_number,
        metavar="N",
        help="rows from one window to the next (default: the window)",
    )
    parser.add_argument(
        "--strangers", action="append", metavar="LOG", help="rows that must be refused; may be repeated"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the held-out answers, as .png, .svg or .pdf")
    parser.add_argument(
        "--replace", action="store_true", help="write over a bundle of pictures, or one with rows from add"
    )
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="learn from it, whatever it looks like; may be repeated",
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
    parser.add_argument(
        "--max-rows",
        type=whole_number,
        metavar="N",
        help="learn from about N rows or windows at most (default: as many as give about 20,000 vectors)",
    )
    add_table_options(parser)
    group = parser.add_argument_group("the learner's settings")
    for name, description in SETTINGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **description)


def run(options: Namespace) -> None:
    check_replacing(options.output, "tables", replace=options.replace)  # before the work, not after it
    if options.step and not options.window:
        raise ValueError("--step needs --window")
    if options.plot:
        from rankeye_tools.tabular import plots

        plots.check_plot_path(options.plot, options.replace)
    # These two options mean nothing to a learner that cannot refuse.
    learner = options.learner or (
        "open-set" if options.strangers or options.false_alarms is not None else None
    )
    form, task = TableFormat.of(options), LEARNERS[learner].task if learner else None
    log = read_logs(options.logs, Wanted(task, options.target, options.group, options.keep, form), complain)

    # scikit-learn takes a second to import, which a bad table should not wait for.
    from rankeye_tools.tabular.learning import Recipe
    from rankeye_tools.tabular.training import Training, announce, check_dropping

    settings = {key: value for key in SETTINGS if (value := getattr(options, key)) is not None}
    recipe = Recipe(learner or ("svc" if log.quantities is None else "svr"), settings, not options.no_scale)
    training = Training.of(log, recipe, options.window, options.step)
    training.max_bytes, training.max_rows = options.max_bytes, options.max_rows
    check_dropping(options.output, training.examples, options.replace)
    announce(log, training)
    if options.strangers:
        training.read_strangers(log, options.strangers, form)
    if options.tune:
        training.tune(options.jobs)
    training.run(options.output)
    if options.plot and training.score is None:
        complain(f"{options.plot} is not drawn, as there is no score")
    elif options.plot and training.score:
        ratios = getattr(training.model, "held_out_ratios_", None)
        suffix = os.path.splitext(options.plot)[1].lower()
        write_atomically(options.plot, plots.draw(training.score, ratios, suffix))
