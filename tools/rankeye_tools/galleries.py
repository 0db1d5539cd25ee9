"""Reading and writing a bundle's gallery, so that two commands at once lose nothing."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from filelock import FileLock

from rankeye import bundle
from rankeye.bundle import Section
from rankeye.files import check_bundle_path, delete_drafts, write_atomically
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.review import Enrolled, confusable, without_misfiled
from rankeye_models.objects.gallery import read_gallery
from rankeye_tools.terminal import blaming, complain, counted, printable


def _lock(path: str) -> FileLock:
    check_bundle_path(path)
    folder, name = os.path.split(os.path.realpath(path))
    delete_drafts(folder)  # even if nothing is written: one may hold the person to be removed
    return FileLock(os.path.join(folder, f".{name}.lock"))


def _write(path: str, gallery: Gallery) -> None:
    with blaming(f"{path}: not written"):
        data = gallery.bundle()
    write_atomically(path, data, private=True)
    print(f"Wrote {printable(path)}: {counted(len(gallery.named), 'name')}, {len(data) // 1000} kB")


def save(path: str, gallery: Gallery) -> None:
    with _lock(path):
        _write(path, gallery)


@contextmanager
def changing(path: str, model: Section | None = None) -> Iterator[Gallery]:
    """The bundle's gallery, which is fitted again and written back unless the block fails.

    `model` is the one that the caller's new views were made with.
    """
    bundle.read(path)  # so that a wrong name leaves no lock file behind
    with _lock(path):
        gallery = read_gallery(bundle.read(path))
        if model is not None and gallery.model.fields != model.fields:
            raise ValueError(f"{path}: it was replaced meanwhile by one of another model; try again")
        yield gallery
        _write(path, gallery)


def enter(gallery: Gallery, found: Mapping[str, Enrolled]) -> dict[str, Enrolled]:
    """Add what was found, say what looks wrong with it, and give what was used."""
    found = without_misfiled(found, gallery.named, lambda path, doubt: complain(f"{path}: {doubt}"))
    for name, enrolled in found.items():
        if not len(enrolled.views):
            raise ValueError(f"no view of {name} is left, so the bundle is unchanged")
        gallery.add(name, enrolled.views)
        print(f"{printable(name)}: {counted(len(enrolled.views), 'view')}")
    for pair in confusable(gallery.named):
        if found.keys() & pair:
            complain(f"{' and '.join(pair)} cannot be told apart; if they are the same, use one name")
    return found
