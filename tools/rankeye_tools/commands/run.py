"""Say who or what is in each frame, or only what comes and goes. On a camera, it runs until stopped."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from rankeye import Sighting
from rankeye_sensor import Frame, Source
from rankeye_tools.media import FolderSource
from rankeye_tools.media.options import SOURCE_HELP, Skipped, add_source_options, source_from
from rankeye_tools.options import add_min_size, positive_number
from rankeye_tools.service.feed import feed
from rankeye_tools.service.herald import Herald
from rankeye_tools.service.reloading import BundleFile
from rankeye_tools.service.stopping import Stopper
from rankeye_tools.service.watching import Watcher
from rankeye_tools.terminal import blaming, complain, counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a file written by rankeye train")
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--json", action="store_true", help="print each line as JSON")
    add_min_size(parser)
    parser.add_argument(
        "--sequence", action="store_true", help="follow a folder's pictures as the frames of a video"
    )
    parser.add_argument(
        "--save",
        metavar="OUT",
        help="draw the answers on the frames, and save a picture (.jpg, .png), an animation (.gif, .webp), "
        "a video (.mp4, .mkv, .mov) or a folder of pictures",
    )
    parser.add_argument("--replace", action="store_true", help="let --save replace a file that exists")
    add_source_options(parser)

    add = parser.add_argument_group("as a service").add_argument
    add("--events", action="store_true", help="print only arrivals, verdicts and departures")
    add("--max-fps", type=positive_number, metavar="N", help="look at no more than N frames a second")
    add("--snapshots", metavar="FOLDER", help="save a picture of each arrival, deleting the oldest")
    add("--snapshots-mb", type=positive_number, default=50, metavar="N", help="their limit (default: 50)")

    add = parser.add_argument_group("MQTT and Home Assistant").add_argument
    add("--mqtt", metavar="URL", help="publish events to mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS")
    add("--mqtt-name", metavar="NAME", help="what to call this camera (default: the computer's name)")
    add("--mqtt-password-file", metavar="FILE", help="read the password here, not in RANKEYE_MQTT_PASSWORD")
    add("--mqtt-ca", metavar="FILE", help="the certificate that signed the broker's, if it is private")
    add("--mqtt-snapshots", action="store_true", help="publish a picture of each arrival too")
    add(
        "--mqtt-discovery",
        default="homeassistant",
        metavar="PREFIX",
        help="Home Assistant's discovery prefix, or '' for none (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    if not options.mqtt and (
        options.mqtt_name or options.mqtt_password_file or options.mqtt_ca or options.mqtt_snapshots
    ):
        raise ValueError("the --mqtt-... options need --mqtt, which names the broker")
    with Stopper() as stopper, ExitStack() as cleanup:
        bundle = BundleFile(options.bundle)
        watcher = Watcher(bundle.model, options.min_size, options.sequence)
        source = source_from(options.source, options, skipped := Skipped())
        save = (
            _saver(options.save, options.source, options.replace, source, cleanup) if options.save else None
        )
        herald = Herald(options, bundle.model, source, cleanup)
        cleanup.callback(_count_drops, options.source, source, herald)
        for frame in feed(source, stopper, options.max_fps):
            if frame is None:
                watcher.forget()
                herald.go_blind()
                continue
            if bundle.refresh(frame):
                watcher.model = bundle.model
                watcher.forget()
                herald.change_to(bundle.model)
            if not watcher.continues(frame):
                herald.end_visits()
            try:
                with blaming(frame.origin):
                    sightings = watcher.see(frame)
            except ValueError as error:  # such as a frame of another shape than the bundle's empty scene
                if not isinstance(source, FolderSource):
                    raise
                skipped(error)
                continue
            herald.tell(frame, sightings)
            if save:
                save(frame, sightings)
    return skipped.status


def _count_drops(name: str, source: Source, herald: Herald) -> None:
    if source.dropped:
        complain(f"{name}: looked at {counted(herald.frames, 'frame')}, and dropped {source.dropped:,}")


def _saver(
    path: str, source: str, replace: bool, opened: Source, cleanup: ExitStack
) -> Callable[[Frame, Sequence[Sighting]], None]:
    from rankeye_tools.media.annotation import annotate
    from rankeye_tools.media.writers import open_writer

    source = re.sub("^(virtual:)+", "", "/dev/stdin" if source == "-" else source)
    if os.path.exists(path) and os.path.exists(source):
        inside = os.path.realpath(path).startswith(os.path.join(os.path.realpath(source), ""))
        if inside or os.path.samefile(path, source):
            raise ValueError(f"{path}: saving here would write over the source; choose another name")
    writer = open_writer(path, replace, from_files=not (opened.live or opened.piped))
    cleanup.callback(writer.close)
    return lambda frame, sightings: writer.write(annotate(frame, sightings), frame)
