"""Where a bundle's page keeps its files, so that a command which removes someone finds them untold.

A folder other than the default is noted in a hidden file beside the bundle. The note begins with the bundle's
own path, so that changing a copy of the whole directory never deletes the original's pictures.
"""

import os
from contextlib import suppress

from rankeye.files import write_atomically
from rankeye_tools.terminal import complain

LOG = "visits.db"


def default_folder(bundle: str) -> str:
    """Where the page keeps its files unless told otherwise: family-data for family.rkb."""
    return bundle.removesuffix(".rkb") + "-data"


def note_folder(bundle: str, folder: str) -> None:
    """Record that the page uses `folder`. Earlier ones stay on record for as long as they exist."""
    bundle, noted = os.path.realpath(bundle), _noted(bundle)
    folders = {os.path.realpath(folder), *filter(_is_in_use, noted)} - {default_folder(bundle)}
    if folders != set(noted):
        note = os.fsencode("\0".join([bundle, *sorted(folders)]))
        write_atomically(_note_of(bundle), note, private=True)


def folders_of(bundle: str) -> list[str]:
    """Each folder in which the page has kept files of this bundle. One that is missing is complained of."""
    noted = _noted(bundle)
    for folder in noted:
        if not _is_in_use(folder):
            complain(f"{folder}: the page's folder is missing, so its pictures and visits are as they were")
    folders = [default_folder(os.path.realpath(bundle)), *noted, default_folder(bundle)]
    return list({os.path.realpath(folder): folder for folder in folders if _is_in_use(folder)}.values())


def _noted(bundle: str) -> list[str]:
    with suppress(FileNotFoundError), open(_note_of(bundle), "rb") as file:
        owner, *folders = os.fsdecode(file.read()).split("\0")
        return folders if owner == os.path.realpath(bundle) else []
    return []


def _note_of(bundle: str) -> str:
    directory, name = os.path.split(os.path.realpath(bundle))
    return os.path.join(directory, f".{name}.web-data")


def _is_in_use(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, LOG))
