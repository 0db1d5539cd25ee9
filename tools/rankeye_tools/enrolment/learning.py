"""Training a bundle from folders, and changing one, with a report of what was done."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rankeye.files import check_replacing
from rankeye_models.gallery.bundling import MAX_CLASSES
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.names import as_name
from rankeye_models.gallery.policy import Enrolled
from rankeye_models.gallery.tuning import tune
from rankeye_models.objects.trials import try_out
from rankeye_tools.enrolment.reading import Opener, Reader, files_of
from rankeye_tools.enrolment.retraining import check_kept, check_model, inherit, losses, predecessor
from rankeye_tools.media.folders import list_individuals, list_people
from rankeye_tools.terminal import complain, counted, printable
from rankeye_tools.web.following import follow_removal, follow_rename, follow_views


def train(
    gallery: Gallery,
    photos: str,
    output: str,
    open_one: Opener,
    strangers: str | None = None,
    tuned: bool = False,
    replace: bool = False,
    rate_given: bool = False,
) -> None:
    """Fill an empty gallery from `photos`, which has a folder for each name, and write it to `output`."""
    named = list_people(photos, complain)
    nameless = list_individuals(strangers) if strangers else []
    if len(named) + len(nameless) > MAX_CLASSES:
        raise ValueError(f"{photos}: a bundle holds at most {MAX_CLASSES} names, strangers included")
    check_replacing(output, gallery.policy.extractor.kind, named, replace)  # before the work too
    if not replace and (old := predecessor(output)):
        check_model(output, gallery, old, strangers is not None)
    with Reader(sum(map(len, [*named.values(), *nameless])), open_one) as reader:
        found = {
            name: gallery.learn(reader.frames(paths), name, reader.note) for name, paths in named.items()
        }
        refused = [gallery.learn(reader.frames(paths), None, reader.note) for paths in nameless]
    refused = [one for one in refused if len(one.views)]
    lacking = [os.path.join(photos, name) for name, one in found.items() if not len(one.views)]
    if where := ", ".join(lacking) or (None if refused else strangers):
        advice = reader.turning() or "add a clear picture, or move the folder away"
        raise ValueError(f"{where}: no usable {gallery.policy.noun}; {advice}")
    found = gallery.add_everyone(found, reader.stamp, reader.note)
    _report_views(found)
    _report_blurred(gallery, found)
    if narrow := [name for name, one in found.items() if gallery.policy.too_alike(one.views)]:
        who = "everyone" if len(narrow) == len(found) > 1 else printable(", ".join(narrow))
        print(f"The photos of {who} are too few or too alike; add some from another day or place")
    for one in refused:
        gallery.refuse_views(one, reader.stamp, reader.note)
    if tuned:
        gallery.settings, right, wrong = tune(gallery, list(found.values()))
        print(f"Tuned: nu {gallery.settings.nu}, sigma squared {gallery.settings.variance}.", end=" ")
        print(f"Held out, {right:.1%} of known views were named, and {wrong:.1%} of strangers'.")
    with gallery.saving(output, replace):
        old = predecessor(output)  # anew, as it may have been taught meanwhile
        if old and not replace:
            kept = inherit(gallery, old, rate_given, strangers is not None)
            check_kept(output, gallery, old)
            if kept:
                print(f"Kept from the earlier bundle: {', '.join(kept)}. --replace starts afresh")
        _report_trial(gallery, found)
    for loss in losses(output, gallery, old) if old else ():
        complain(loss)
    _report_written(output, gallery)


def add(
    path: str,
    name: str | None,
    sources: Sequence[str],
    open_one: Opener,
    seconds: float,
    backgrounds: Sequence[Any] = (),
    replace: bool = False,
) -> None:
    """Enrol the one individual whom the sources show. Without a name, they are to be refused."""
    name = None if name is None else as_name(name)
    before, files = Gallery.load(path, backgrounds), files_of(sources)
    with Reader(len(files), open_one, seconds) as reader:  # the slow part, so before the bundle is locked
        found = before.learn(reader.frames(files), name, reader.note)
    if not len(found.views):
        shown = ", ".join(sorted(reader.live) or sources)  # a camera's address may hold a secret
        problem = f"{shown}: no usable {before.policy.noun}, so the bundle is unchanged"
        raise ValueError("; ".join(filter(None, (problem, reader.turning()))))
    with changing(path) as gallery:
        if gallery.model.fields != before.model.fields:
            raise ValueError(f"{path}: it was replaced meanwhile by one of another model; try again")
        if name is None:
            gallery.refuse_views(found, reader.stamp, reader.note)
        else:
            found = gallery.add_views(name, found, reader.stamp, reader.note, replace)
        _report_views({name or "To be refused": found})
        if name is not None:
            _report_blurred(gallery, [name])
            _report_trial(gallery, {name: found})


def remove(path: str, name: str, refuse: bool = False) -> None:
    with changing(path) as gallery:
        gallery.remove(name := gallery.find(name), refuse)
    follow_removal(path, name, refuse)


def rename(path: str, old: str, new: str, replace: bool = False) -> None:
    with changing(path) as gallery:
        gallery.rename(old := gallery.find(old), new := as_name(new), replace)
    follow_rename(path, old, new)


def remove_views(path: str, name: str | None, sources: Sequence[str], added: str | None) -> None:
    """Take out a name's views, or else the refused's, that came from any of the sources at that time."""
    with changing(path) as gallery:
        owners = gallery.refused if name is None else [gallery.named[name := gallery.find(name)]]
        origins = before = {origin for owner in owners for origin in owner.origins}
        if added is not None:
            origins = {origin for origin in origins if added and origin.when.startswith(added)}
        for source in sources:
            if not any(origin.is_from(source) for origin in origins):
                raise ValueError(f"{path}: no such view came from {source}; rankeye inspect lists them")
        chosen = [one for one in origins if not sources or any(map(one.is_from, sources))]
        if not chosen:
            raise ValueError(f"{path}: it has no such views; rankeye inspect lists them")
        print(f"Removed {counted(gallery.remove_views(name, chosen), 'view')}")
    follow_views(path, name, chosen, before.difference(chosen))


@contextmanager
def changing(path: str) -> Iterator[Gallery]:
    """`Gallery.editing`, and a line that says what was written."""
    with Gallery.editing(path) as gallery:
        yield gallery
    _report_written(path, gallery)


def _report_views(found: Mapping[str, Enrolled]) -> None:
    for name, one in found.items():
        print(f"{printable(name)}: {counted(one.pictures or len(one.views), 'view')}")


def _report_blurred(gallery: Gallery, names: Iterable[str]) -> None:
    if blurred := [name for name in names if gallery.policy.too_blurred(gallery.named[name].views)]:
        who = printable(", ".join(blurred))
        print(f"The photos of {who} are blurred, so they may be missed; add sharp ones")


def _report_trial(gallery: Gallery, found: Mapping[str, Enrolled]) -> None:
    """Try the objects that were just learnt, print the figures, and warn of those that are often missed."""
    if gallery.policy.extractor.kind != "objects":
        return
    trial = try_out(gallery, found)
    for name, tallies in trial.tallies.items():
        figures = ", ".join(f"{named} of {tried} {label}" for label, (named, tried) in tallies.items())
        print(f"Tried {printable(name)}: named in {figures}")
    if trial.empty_scenes is None:
        advice = "it is often missed; show it in more views, each a little different"
    else:
        print("Tried {1} scenes without the objects: a name in {0}".format(*trial.empty_scenes))
        advice = (
            "it cannot be searched for reliably; crop each view closely to it, and give more views. "
            "A fixed camera, with --empty or --whole-frame, would do better"
        )
    for name in trial.unreliable:
        complain(f"{printable(name)}: {advice}")


def _report_written(path: str, gallery: Gallery) -> None:
    kilobytes = os.path.getsize(path) // 1000
    print(f"Wrote {printable(path)}: {counted(len(gallery.named), 'name')}, {kilobytes} kB")
