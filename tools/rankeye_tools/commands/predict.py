"""Answer for each row or window of a log, or of standard input as the rows come."""

import argparse
from contextlib import closing
from functools import partial

from rankeye import bundle
from rankeye_tools.options import whole_number
from rankeye_tools.service.arguments import add_mqtt_options, mqtt_settings
from rankeye_tools.tabular.answering import TableModel
from rankeye_tools.tabular.files import list_logs
from rankeye_tools.tabular.output import Printer, require_states
from rankeye_tools.tabular.states import HOLD, StatePublisher
from rankeye_tools.tabular.table import TableFormat, add_table_options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="BUNDLE", help="a file written by rankeye fit, or by export")
    add(
        "table",
        metavar="LOG",
        nargs="?",
        default="-",
        help="a table or a folder of them (default: standard input)",
    )
    add("more", metavar="LOG", nargs="*", default=[], help="more of them")
    add("--scores", action="store_true", help="add the probabilities, the error bar or the decision values")
    add("--json", action="store_true", help="print a line of JSON for each answer")
    add("--events", action="store_true", help="print only changes of state that last")
    add(
        "--hold",
        type=whole_number,
        default=HOLD,
        metavar="N",
        help="answers that a change must last (default: %(default)s)",
    )
    add_table_options(parser)
    add_mqtt_options(parser)


def run(options: argparse.Namespace) -> int:
    model, form = TableModel(bundle.read(options.bundle)), TableFormat.of(options)
    paths = [log.path for log in list_logs([options.table, *options.more])]
    make = partial(
        Printer, model, as_json=options.json, scores=options.scores, events=options.events, hold=options.hold
    )
    settings = mqtt_settings(options)
    if settings or options.events:
        require_states(model.machine)
    if settings is None:
        (printer := make()).answer_logs(paths, form)
        return printer.status
    from rankeye_tools.service.stopping import Stopper

    with closing(StatePublisher(settings)) as publisher:
        printer = make(on_change=publisher.publish)
        with Stopper() as stopper:
            printer.answer_logs(paths, form, stopper.waiting)
    return printer.status
