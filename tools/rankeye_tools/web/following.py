"""Keeping the page's pictures and visits in step with a bundle that a command has just changed.

Otherwise a removed person's face would stay on the board, and `train` would bring them back from it.
"""

from collections.abc import Collection, Iterator
from contextlib import closing

from rankeye.files import locked
from rankeye_models.gallery.origins import Origin
from rankeye_tools.terminal import counted, printable
from rankeye_tools.web.data_folder import Change, DataFolder, folder_of
from rankeye_tools.web.whereabouts import folders_of


def follow_rename(bundle: str, old: str, new: str) -> None:
    for folder in _folders(bundle):
        folder.apply(Change(folder.read_bundle(), moves=folder.moves(old, new), edits=[("rename", old, new)]))


def follow_removal(bundle: str, name: str, refused: bool) -> None:
    """The pictures of someone who is now `refused` are kept, among the strangers'."""
    for folder in _folders(bundle):
        moves = folder.moves(name, None) if refused else []
        files = [] if refused else [(path, None) for path in folder.files_in(folder_of(name))]
        visits, _ = folder.log.totals().get(name, (0, 0))
        folder.apply(Change(folder.read_bundle(), files, moves, [("erase", name)]))
        if files or visits:
            deleted = f"{counted(len(files), 'picture')} and {counted(visits, 'visit')}"
            print(f"Deleted {deleted} from {printable(folder.root)}")


def follow_views(bundle: str, name: str | None, gone: Collection[Origin], kept: Collection[Origin]) -> None:
    """Delete the pictures of the views that are `gone`, but none that may be of a view that is `kept`."""
    for folder in _folders(bundle):
        unwanted, wanted = ({folder.picture_of(name, one.where) for one in each} for each in (gone, kept))
        if files := [(path, None) for path in unwanted - wanted if path]:
            folder.apply(Change(folder.read_bundle(), files))
            print(f"Deleted {counted(len(files), 'picture')} from {printable(folder.root)}")


def _folders(bundle: str) -> Iterator[DataFolder]:
    """Each of the page's folders in turn, with the bundle locked."""
    for root in folders_of(bundle):
        folder = DataFolder(bundle, root)
        with closing(folder.log), locked(bundle):
            folder.recover()
            yield folder
