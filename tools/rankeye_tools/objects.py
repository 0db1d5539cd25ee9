"""The part of `train` and `add` that concerns objects."""

import os
from argparse import ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Mapping
from typing import Any

from rankeye.bundle import Section
from rankeye_models.objects.gallery import Learnt, ObjectGallery
from rankeye_models.objects.learning import Learner
from rankeye_models.objects.models import cutting_model, searching_model, whole_frame_model
from rankeye_models.objects.review import doubts
from rankeye_tools import galleries
from rankeye_tools.enrolling import Files, FramesOf, check_usable, read_file, to_enrol
from rankeye_tools.media.folders import list_files
from rankeye_tools.media.sources import FileSource
from rankeye_tools.terminal import blaming, complain, counted, printable

HELD = 400  # backgrounds
BACKGROUND_PIXELS = 320_000


def configure(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("objects")
    group.add_argument("--objects", action="store_true", help="learn rigid things instead of faces")
    group.add_argument(
        "--whole-frame", action="store_true", help="for a fixed camera: judge each frame as a whole"
    )
    group.add_argument(
        "--empty",
        metavar="PICTURE",
        help="the fixed camera's scene with no part in it; parts may then lie anywhere, at any angle",
    )
    add_backgrounds(group)


def add_backgrounds(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--backgrounds",
        metavar="FOLDER",
        help="pictures or clips without the objects, from which a faster and surer search is learnt",
    )


def wanted(options: Namespace) -> bool:
    paths = options.empty, options.backgrounds
    return bool(options.objects or options.whole_frame or paths != (None, None))


def train(options: Namespace) -> None:
    if options.tune:
        raise ValueError("--tune is for faces; for objects, the kernel's width always comes from the views")
    gallery = ObjectGallery(_model(options), false_accepts=options.false_accepts)
    named, strangers = to_enrol(options.photos, options.strangers)
    learner = Learner(gallery.model, _backgrounds(options))
    with Files(sum(map(len, [*named.values(), *strangers])), "learning objects") as files:
        found = {name: learner.learn(files.frames(paths), files.note) for name, paths in named.items()}
        refused = [learner.learn(files.frames(paths), files.note) for paths in strangers]
    refused = [learnt for learnt in refused if len(learnt.views)]
    check_usable(options, [name for name in found if not len(found[name].views)], len(refused), "view")
    _enter(gallery, found)
    for learnt in refused:
        gallery.enrol(None, learnt)
    galleries.save(options.output, gallery)


def add(options: Namespace, model: Section, name: str, paths: list[str], frames_of: FramesOf) -> None:
    learner = Learner(model, _backgrounds(options))
    with Files(len(paths), "learning the object", frames_of) as files:
        learnt = learner.learn(files.frames(paths), files.note)
    if not len(learnt.views):
        raise ValueError(f"{', '.join(options.sources)}: no usable view, so the bundle is unchanged")
    with galleries.changing(options.bundle, model) as gallery:
        assert isinstance(gallery, ObjectGallery)  # it has the same model
        _enter(gallery, {name: learnt})


def _model(options: Namespace) -> Section:
    if options.empty is None and not options.whole_frame:
        return searching_model(options.backgrounds is not None)
    if options.backgrounds is not None:
        raise ValueError("--backgrounds is for a search, which --whole-frame and --empty leave out")
    if options.empty is None:
        return whole_frame_model()
    frame = next(iter(read_file(options.empty)))
    with blaming(options.empty):
        return cutting_model(frame.pixels)


def _backgrounds(options: Namespace) -> list[Any]:
    """Frames from all over the folder. However long its clips, only so many are held."""
    if options.backgrounds is None:
        return []
    paths = list_files(options.backgrounds) if os.path.isdir(options.backgrounds) else [options.backgrounds]
    paths = paths[:: len(paths) // HELD + 1]
    kept, stride = [], 1
    with Files(len(paths), "reading backgrounds", lambda path: FileSource(path, BACKGROUND_PIXELS)) as files:
        for index, (_, pixels) in enumerate(files.frames(paths)):
            if index % stride == 0:
                kept.append(pixels)
            if len(kept) > 2 * HELD:
                kept, stride = kept[::2], 2 * stride
    if not kept:
        raise ValueError(f"{options.backgrounds}: it holds no readable picture or video")
    return kept


def _enter(gallery: ObjectGallery, found: Mapping[str, Learnt]) -> None:
    """Add what was found, and say what looks wrong with it."""
    for name, learnt in found.items():
        gallery.enrol(name, learnt)
        print(f"{printable(name)}: {counted(len(learnt.origins), 'view')}")
    for doubt in doubts(found, gallery.named):
        complain(doubt)
