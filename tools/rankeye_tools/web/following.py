"""Keeping the page's pictures and visits in step with a bundle that a command has just changed.

Otherwise a removed person's face would stay on the board, and `train` would bring them back from it.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from rankeye.files import locked
from rankeye_models.gallery.origins import Origin
from rankeye_tools.terminal import counted, printable
from rankeye_tools.web.data_folder import Change, DataFolder, folder_of


def follow_rename(bundle: str, root: str, old: str, new: str) -> None:
    with _opened(bundle, root) as folder:
        folder.apply(Change(folder.read_bundle(), moves=folder.moves(old, new), edits=[("rename", old, new)]))


def follow_removal(bundle: str, root: str, name: str, refused: bool) -> None:
    """The pictures of someone who is now `refused` are kept, among the strangers'."""
    with _opened(bundle, root) as folder:
        moves = folder.moves(name, None) if refused else []
        files = [] if refused else [(path, None) for path in folder.files_in(folder_of(name))]
        visits, _ = folder.log.totals().get(name, (0, 0))
        folder.apply(Change(folder.read_bundle(), files, moves, [("erase", name)]))
        if files or visits:
            deleted = f"{counted(len(files), 'picture')} and {counted(visits, 'visit')}"
            print(f"Deleted {deleted} from {printable(folder.root)}")


def follow_views(
    bundle: str, root: str, name: str | None, gone: Iterable[Origin], kept: Iterable[Origin]
) -> None:
    """Delete the pictures of the views that are `gone`, but none that may be of a view that is `kept`."""
    with _opened(bundle, root) as folder:
        unwanted, wanted = ({folder.picture_of(name, one.where) for one in each} for each in (gone, kept))
        if files := [(path, None) for path in unwanted - wanted if path]:
            folder.apply(Change(folder.read_bundle(), files))
            print(f"Deleted {counted(len(files), 'picture')} from {printable(folder.root)}")


@contextmanager
def _opened(bundle: str, root: str) -> Iterator[DataFolder]:
    folder = DataFolder(bundle, root)
    with closing(folder.log), locked(bundle):
        folder.recover()
        yield folder
