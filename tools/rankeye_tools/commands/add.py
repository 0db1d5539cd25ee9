"""Enrol a new person or object in a bundle, or more views of a known one. Earlier photos are not needed."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from rankeye import bundle
from rankeye_models.objects.gallery import ObjectGallery, read_gallery
from rankeye_sensor import Frame
from rankeye_tools import galleries, objects
from rankeye_tools.enrolling import Reader
from rankeye_tools.media.folders import as_name, list_files
from rankeye_tools.media.options import SOURCE_HELP, add_source_options, source_from
from rankeye_tools.media.sources import ENROLMENT_PIXELS
from rankeye_tools.options import add_seconds, deadline_for
from rankeye_tools.terminal import complain


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a file written by rankeye train")
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    objects.add_backgrounds(parser)
    add_seconds(parser, 10)
    add_source_options(parser)


def run(options: Namespace) -> None:
    name = as_name(options.name)
    before = read_gallery(bundle.read(options.bundle))
    paths = [
        path
        for source in options.sources
        for path in (list_files(source) if os.path.isdir(source) else [source])
    ]
    if isinstance(before, ObjectGallery):
        objects.add(options, before.model, name, paths, partial(_frames, options))
        return
    if options.backgrounds is not None:
        raise ValueError(f"{options.bundle}: it holds faces, and --backgrounds is for objects")
    # Looking is the slow part, so it is done before the bundle is locked.
    with Reader(before.model, len(paths), partial(_frames, options)) as reader:
        found = reader.read(paths, before.named.get(name))
    if not len(found.views):
        raise ValueError(f"{', '.join(options.sources)}: no usable face, so the bundle is unchanged")
    with galleries.changing(options.bundle, before.model) as gallery:
        galleries.enter(gallery, {name: found})


def _frames(options: Namespace, name: str) -> Iterator[Frame]:
    source = source_from(name, options, max_pixels=ENROLMENT_PIXELS)
    deadline = deadline_for(source, options.seconds)
    if source.live:
        complain(f"{name}: watching for {options.seconds:g} s; show only the one to add, turning slowly")
    for frame in source:
        yield frame
        if time.monotonic() >= deadline:
            if not source.live:
                complain(f"{name}: stopped reading after {options.seconds:g} s; --seconds allows longer")
            return
