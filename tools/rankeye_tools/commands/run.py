"""Say who or what is in each frame, or only what comes and goes. On a camera, it runs until stopped."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator

from rankeye_sensor import Box
from rankeye_tools import service
from rankeye_tools.answers import advise_retraining
from rankeye_tools.media.options import SOURCE_HELP, Skipped, add_source_options, source_from
from rankeye_tools.options import add_min_size, positive_number
from rankeye_tools.service import Session, Settings, Sink
from rankeye_tools.service.arguments import add_mqtt_options, add_web_options, mqtt_settings, web_settings
from rankeye_tools.terminal import complain, counted


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="BUNDLE", help="a file written by rankeye train; with --web, it may be new")
    add("source", metavar="SOURCE", help=SOURCE_HELP)
    add("--json", action="store_true", help="print each line as JSON")
    add_min_size(parser)
    add(
        "--ignore-area",
        type=_area,
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="look for nothing in this part of the picture, in pixels after --rotate; may be repeated",
    )
    add("--sequence", action="store_true", help="follow a folder's pictures as the frames of a video")
    add(
        "--save",
        metavar="OUT",
        help="draw the answers on the frames, and save a picture (.jpg, .png), an animation (.gif, .webp), "
        "a video (.mp4, .mkv, .mov) or a folder of pictures",
    )
    add("--replace", action="store_true", help="let --save replace a file that exists")
    add_source_options(parser)

    add = parser.add_argument_group("as a service").add_argument
    add("--events", action="store_true", help="print only arrivals, verdicts and departures")
    add("--max-fps", type=positive_number, metavar="N", help="look at no more than N frames a second")
    add("--snapshots", metavar="FOLDER", help="save a picture of each arrival, deleting the oldest")
    add("--snapshots-mb", type=positive_number, default=50, metavar="N", help="their limit (default: 50)")
    add_mqtt_options(parser, snapshots=True)
    add_web_options(parser)


def run(options: Namespace) -> int:
    settings = Settings(
        options.min_size,
        options.rotate,
        options.ignore_area,
        options.sequence,
        options.max_fps,
        wait_for_source=bool(options.web),
    )
    source = source_from(options.source, options, skipped := Skipped(), rotated=False)  # the session rotates
    sinks = list(_sinks(options))  # before the session reads the bundle, which --web may have to create
    session = Session(options.bundle, source, sinks, settings, skipped)
    advise_retraining(options.bundle, session.model)
    with session.stopper:
        try:
            session.run()
        finally:
            if source.dropped:
                frames = counted(session.frames, "frame")
                complain(f"{source.origin}: looked at {frames}, and dropped {source.dropped:,}")
    return skipped.status


def _sinks(options: Namespace) -> Iterator[Sink]:
    yield (service.JsonSink if options.json else service.TextSink)(options.events)
    yield service.HintSink()
    if options.save:
        yield service.SaveSink(options.save, options.replace)
    if options.snapshots:
        yield service.SnapshotSink(options.snapshots, options.snapshots_mb)
    if mqtt := mqtt_settings(options):
        yield service.MqttSink(mqtt, options.mqtt_snapshots)
    if web := web_settings(options):
        from rankeye_tools.web.sink import WebSink

        yield WebSink(options.bundle, web)


def _area(text: str) -> Box:
    if not re.fullmatch(r"\s*\d{1,5}\s*(,\s*\d{1,5}\s*){3}", text):
        raise ArgumentTypeError(f"{text!r} is not left, top, width and height in pixels, such as 0,0,200,150")
    x, y, width, height = map(int, text.split(","))
    return x, y, width, height
