import errno
import os
from contextlib import nullcontext

import pytest

from rankeye import bundle
from rankeye.files import check_replacing, write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.rkb"


def test_a_file_is_created_then_replaced_with_nothing_left_over(path):
    for data in b"the first", b"next":
        write_atomically(path, data)
        assert path.read_bytes() == data
        assert list(path.parent.iterdir()) == [path]


@posix
@pytest.mark.parametrize(("private", "mode"), [(True, 0o600), (False, 0o644)])
def test_a_new_files_mode(path, private, mode):
    previous = os.umask(0o022)
    try:
        write_atomically(path, b"new", private)
    finally:
        os.umask(previous)
    assert path.stat().st_mode & 0o777 == mode


@posix
def test_an_existing_file_keeps_its_mode_and_owner(path):
    path.write_bytes(b"old")
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    old = path.stat()
    write_atomically(path, b"new", private=True)
    new = path.stat()
    assert (new.st_mode, new.st_uid, new.st_gid) == (old.st_mode, old.st_uid, old.st_gid)


@posix
def test_a_group_that_cannot_be_kept_loses_its_rights(path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    path.write_bytes(b"old")
    path.chmod(0o660)
    monkeypatch.setattr(os, "chown", refuse)
    write_atomically(path, b"new")
    assert path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_link_is_written_through(path):
    link = path.with_name("link.rkb")
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file_alone(path, monkeypatch, step, failure):
    def fail(*_):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(failure)):
        write_atomically(path, b"new")
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@posix
def test_only_a_dead_writers_draft_is_deleted(path, monkeypatch):
    def write_meanwhile(descriptor):
        monkeypatch.undo()
        write_atomically(path.with_name("b.rkb"), b"second")

    path.with_name(".rankeye-0123456789ab.tmp").write_bytes(b"a face")
    monkeypatch.setattr(os, "fsync", write_meanwhile)
    write_atomically(path, b"first")
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == {
        "a.rkb": b"first",
        "b.rkb": b"second",
    }


@posix
def test_a_pipe_or_device_is_not_replaced(path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="pipe or device"):
        write_atomically(path, b"new")
    assert path.is_fifo()


def test_errors_name_the_users_path(path):
    with pytest.raises(FileNotFoundError) as caught:
        write_atomically(path / "b.rkb", b"new")
    assert caught.value.filename == str(path / "b.rkb")
    path.mkdir()
    with pytest.raises(OSError, match=r"a\.rkb"):
        write_atomically(path, b"new")
    assert list(path.parent.iterdir()) == [path]


FACES = {"kind": "recognizer", "names": ["Ann ", "Zoe\u0308"]}


@pytest.mark.parametrize(
    ("old", "kind", "names", "loss"),
    [
        (FACES, "faces", ["Ann", "Zo\u00eb", "Bob"], None),
        (FACES, "faces", ["Zo\u00eb"], "the faces of Ann, which"),
        (FACES, "objects", ["Ann", "Zo\u00eb"], "the faces of Ann, Zo\u00eb"),
        (FACES | {"objects": {}}, "tables", [], "the objects Ann"),
        (FACES | {"names": list("abcdefghijkl")}, "tables", [], "i, j and 2 more"),
        (FACES | {"names": []}, "tables", [], None),
        ({"kind": "machine"}, "faces", ["Ann"], "a model of a table"),
        ({"kind": "machine"}, "tables", [], None),
        (bundle.MAGIC + b"\x09\0\xc4\0", "tables", [], "a newer rankeye"),
        (bundle.MAGIC + b"\x01cut", "tables", [], None),
    ],
)
def test_a_bundle_is_replaced_only_at_no_loss_or_when_asked(tmp_path, old, kind, names, loss):
    (path := tmp_path / "a.rkb").write_bytes(old if isinstance(old, bytes) else bundle.encode(old))
    check_replacing(path, kind, names, replace=True)
    with pytest.raises(FileExistsError, match=f"{loss}.*--replace") if loss else nullcontext():
        check_replacing(path, kind, names)
