"""Changing the bundle through the page's interface, and undoing it."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rankeye import Recognizer
from rankeye_models import Gallery
from rankeye_tools.drawn import CAST, STRANGER, photos, room, scene
from rankeye_tools.service import Settings
from rankeye_tools.web import editor, live
from rankeye_tools.web.visit_log import VisitLog

ODD = '../.<b onclick="x">李</b>%2F'


def test_photos_make_a_private_folder_from_which_train_rebuilds_the_bundle(serve, cli, tmp_path):
    board = serve()
    assert Recognizer.load(board.bundle).names == []
    status, answer = board.upload("Zoë ", [*photos(CAST["beard"], 4), scene(room(), []), b"a note"])
    assert "4 views" in answer.get("message", ""), (status, answer)
    assert sorted(note.partition(":")[0] for note in answer["notes"]) == ["4.png", "5.png"]
    assert board.upload(ODD, photos(CAST["fringe"], 3))[0] == 200
    board.sees("beard", "Zoë"), board.sees("fringe", ODD)
    assert all(
        path.stat().st_mode & 0o077 == 0 for path in [board.bundle, board.data, *board.data.rglob("*")]
    )
    assert [len(os.listdir(folder)) for folder in sorted((board.data / "photos").iterdir())] == [3, 4]
    assert list(board.people()) == [ODD, "Zoë"]
    assert cli("train", board.data / "photos", "-o", tmp_path / "again.rkb")[0] == 0
    assert Recognizer.load(tmp_path / "again.rkb").identify(photos(CAST["beard"], 1, 9)[0])[0].name == "Zoë"


def test_each_change_is_undone_exactly(serve, cast_bundle):
    board = serve(cast_bundle)
    stranger, known = board.visit("stranger"), board.visit("beard")
    assert (stranger["name"], known["name"]) == (None, "beard")

    def state():
        return board.files(), [
            (visit["id"], visit["name"], visit["corrected"]) for visit in board.api("visits")["visits"]
        ]

    def picture_of_bob():
        return board.people()["Bob"]["views"][0]["origin"]

    states = []
    for change in [
        lambda: board.api("visits/teach", {"visits": [stranger["id"]], "name": "Ann"}),
        lambda: board.upload("Ann", photos(STRANGER, 2), "?anyway=1"),
        lambda: board.api("people/rename", {"name": "Ann", "to": "Bob"}),
        lambda: board.api("views/remove", {"name": "Bob", "origin": picture_of_bob()}),
        lambda: board.api("visits/teach", {"visits": [known["id"]], "name": None}),
        lambda: board.api("strictness", {"false_accepts": 0.001}),
        lambda: board.api("visits/delete", {"visits": [known["id"]]}),
        lambda: board.api("people/remove", {"name": "Bob"}),
    ]:
        states.append(state())
        change()
        assert state() != states[-1]
    while states:
        board.undo()
        assert state() == states.pop()
    assert board.api("overview")["last_change"] is None


def test_strangers_are_grouped_and_named_together(serve):
    board = serve()
    visits = [board.visit(who)["id"] for who in ("stranger", "beard", "stranger", "fringe", "stranger")]
    groups = [[visit["id"] for visit in group] for group in board.api("strangers")["groups"]]
    assert groups == [visits[::-2], [visits[3]], [visits[1]]]
    assert Recognizer.load(board.bundle).names == []  # nothing is learnt without the user's word
    board.api("visits/teach", {"visits": groups[0], "name": "Ann"})
    assert [visit["id"] for visit in board.api("visits?name=Ann")["visits"]] == groups[0]
    assert board.api(f"visits?start={time.time() + 60}")["visits"] == []
    board.sees("stranger", "Ann")


def test_this_was_not_ann_takes_back_what_was_taught(serve, cast_bundle):
    board = serve(cast_bundle)
    assert "doubt" in board.api("visits/teach", {"visits": [board.visit("fringe")["id"]], "name": "beard"})
    assert board.bundle.read_bytes() == cast_bundle.read_bytes()
    visit = [board.visit("stranger")["id"]]
    board.api("visits/teach?anyway=1", {"visits": visit, "name": "beard"})
    assert len(os.listdir(board.data / "photos/beard")) == 1
    board.api("visits/teach", {"visits": visit, "name": None})
    assert not (board.data / "photos/beard").exists() and len(os.listdir(board.data / "strangers")) == 1
    board.sees("stranger", "Stranger"), board.sees("beard", "beard")
    board.api("visits/teach", {"visits": visit, "name": "Ann"})
    assert board.api("people")["refused"] == []
    board.sees("stranger", "Ann")


def test_removing_a_person_leaves_no_trace_of_them(serve, monkeypatch):
    board = serve()
    board.upload("Wilhelmina", photos(CAST["beard"], 4))
    snapshot = board.api(f"visits/{board.visit('beard')['id']}/snapshot")
    board.camera.show("beard")  # she is in view while she is removed
    board.until(lambda: len(board.api("visits")["visits"]) == 2)
    monkeypatch.setattr(editor, "REMOVAL_MINUTES", 0)
    board.api("people/remove", {"name": "Wilhelmina"})
    board.sees("beard", "Stranger")
    assert board.people() == {} and board.api("overview")["last_change"] is None
    for path in board.bundle.parent.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        assert b"Wilhelmina" not in os.fsencode(path) + content
    assert board.api("visits?name=Wilhelmina")["visits"] == [] and snapshot.startswith(b"\x89PNG")


def test_a_change_made_elsewhere_is_shown_and_never_undone_over(serve, cast_bundle):
    board = serve(cast_bundle)
    board.visit("beard")
    board.api("strictness", {"false_accepts": 0.001})
    change = board.api("overview")["last_change"]["id"]
    with Gallery.editing(board.bundle) as gallery:
        gallery.remove("beard")
    assert board.request("/api/undo", {"change": change})[0] in (400, 409)  # 409 once it has been noticed
    board.visit("stranger")
    board.until(lambda: board.api("overview")["last_change"] is None)  # its record held beard's vectors
    assert (board.people()["beard"]["views"], board.people()["beard"]["visits"]) == ([], 1)
    board.api("people/remove", {"name": "beard"})
    assert "beard" not in board.people()


def test_the_commands_rename_and_remove_pictures_and_visits_too(serve, cli):
    board = serve()
    board.upload("Ann", photos(CAST["beard"], 3)), board.upload("Cy", photos(CAST["fringe"], 2))
    board.visit("beard")
    assert cli("remove", shutil.copy(board.bundle, board.bundle.with_suffix(".old")), "Ann")[0] == 0
    assert cli("rename", board.bundle, "Ann ", "Bob")[0] == 0
    people = board.people()
    assert list(people) == ["Bob", "Cy"] and people["Bob"]["visits"] == 1
    assert [view["picture"] for view in people["Bob"]["views"]] == [True] * 3
    assert "Deleted 3 pictures and 1 visit" in cli("remove", board.bundle, "Bob")[1]
    assert cli("remove", board.bundle, "Cy", "--refuse")[0] == 0
    assert board.people() == {} and not (board.data / "photos").exists()
    assert [view["picture"] for view in board.api("people")["refused"]] == [True] * 2


def test_the_commands_find_a_folder_of_any_name_and_delete_single_pictures(serve, cli, tmp_path_factory):
    data = tmp_path_factory.mktemp("stick")
    board = serve(folder=str(data))
    board.upload("Ann", photos(CAST["beard"], 3)), board.upload("Cy", photos(CAST["fringe"], 2))
    first, *rest = sorted((data / "photos/Ann").iterdir())
    assert "Deleted 1 picture" in cli("remove", board.bundle, "Ann ", "--from", first.name)[1]
    assert sorted((data / "photos/Ann").iterdir()) == rest

    backup = shutil.copytree(board.bundle.parent, tmp_path_factory.mktemp("backup") / "copy")
    assert cli("remove", backup / board.bundle.name, "Ann")[0] == 0 and rest[0].exists()
    assert "Deleted 2 pictures" in cli("remove", board.bundle, "Ann")[1]
    assert cli("remove", board.bundle, "Cy", "--refuse")[0] == 0
    assert "Deleted 2 pictures" in cli("refuse", board.bundle, "upload", "--undo")[1]
    assert not list(data.rglob("*.jpg"))


def test_vectors_of_two_describers_are_never_grouped(tmp_path):
    log = VisitLog(str(tmp_path / "visits.db"))
    for describer in 7, 8, 7:
        log.set_snapshot(log.add(time.time(), None), b"", describer, [0.6, 0.8], 0.5)
    assert [[visit["id"] for visit in group] for group in log.strangers(0, 1e12)] == [[3, 1], [2]]
    log.close()


KILLER = """
import os, runpy
steps, replace = iter(range({steps})), os.replace
def replace_or_die(*paths):
    if next(steps, None) is None:
        os.kill(os.getpid(), 9)
    replace(*paths)
os.replace = replace_or_die
runpy.run_module("rankeye_tools.web.learning", run_name="__main__")
"""


@pytest.mark.parametrize(("steps", "name"), [(0, "Ann"), (1, "Ann"), (2, "Bob"), (3, "Bob")])
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(serve, monkeypatch, steps, name):
    board = serve()
    board.upload("Ann", photos(CAST["beard"], 3))
    board.visit("beard")
    monkeypatch.setattr(editor, "LEARNING", [sys.executable, "-c", KILLER.format(steps=steps)])
    with monkeypatch.context() as dead:
        dead.setattr(editor.Editor, "_recover", lambda self: None)  # as if it had been killed too
        assert board.request("/api/people/rename", {"name": "Ann", "to": "Bob"})[0] == 500
    board.stop()
    (person,) = serve().people().values()
    assert (person["name"], person["visits"], [view["picture"] for view in person["views"]]) == (
        name,
        1,
        [True] * 3,
    )
    assert os.listdir(board.data / "photos") == [name] and not list(board.bundle.parent.rglob("*.tmp"))


def test_settings_outlast_a_restart_until_the_command_line_changes(serve, cast_bundle):
    def settings_of(board):
        overview = board.api("overview")
        board.stop()
        return overview["rotate"], overview["ignore_areas"]

    board = serve(cast_bundle)
    board.api("settings", {"ignore_areas": [[10, 20, 100, 50]]})
    board.api("settings", {"rotate": 90})
    board.until(lambda: board.api("live")["size"] == [240, 320])
    assert settings_of(board) == settings_of(serve()) == (90, [[170, 10, 50, 100]])
    assert settings_of(serve(settings=Settings(rotate=180, max_fps=60))) == (180, [])


def test_pictures_are_encoded_only_for_a_viewer(serve, cast_bundle, monkeypatch):
    encoded, encode = [], live._data_url
    monkeypatch.setattr(live, "_data_url", lambda frame: encoded.append(frame) or encode(frame))
    board = serve(cast_bundle)
    board.visit("beard")
    assert not encoded and board.api("live")["picture"].startswith("data:image/jpeg") and len(encoded) == 1


def test_the_log_is_bounded_by_age_and_by_size(tmp_path):
    log = VisitLog(str(tmp_path / "visits.db"))
    for days_ago in range(40, 0, -1):
        log.set_snapshot(log.add(time.time() - days_ago * 86400 + 60, None), os.urandom(50_000), 0, [], 1)
    log.prune(days=30, megabytes=50)
    assert len(log.list_visits(None, 0, 1e12, 99)) == 30
    log.prune(days=30, megabytes=0.5)
    assert [visit["id"] for visit in log.list_visits(None, 0, 1e12, 99)] == list(range(40, 31, -1))
    log.close()


def test_the_command_serves_without_numpy_in_memory_and_its_log_outlives_a_kill(cast_bundle, save, tmp_path):
    save(tmp_path / "in", photos(CAST["beard"], 2), ".pgm")
    command = [sys.executable, "-m", "rankeye_tools", "run", cast_bundle, tmp_path / "in", "--web", "0"]
    for ending, visits in (signal.SIGKILL, 2), (signal.SIGTERM, 4):
        with subprocess.Popen(
            [*command, "--web-data", tmp_path / "data"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as run:
            try:
                assert (
                    b"http://127.0.0.1:" in run.stderr.readline() and b"until Ctrl-C" in run.stderr.readline()
                )
                assert "numpy" not in Path(f"/proc/{run.pid}/maps").read_text()
                for _ in range(300 if ending == signal.SIGKILL else 0):  # a stop must write what is waiting
                    if count_visits(tmp_path) == visits or time.sleep(0.05):
                        break
            finally:
                run.send_signal(ending)
        assert count_visits(tmp_path) == visits and run.returncode == (0 if ending == signal.SIGTERM else -9)


def count_visits(folder):
    database = sqlite3.connect(f"file:{folder}/data/visits.db?mode=ro", uri=True)
    try:
        return database.execute(
            "SELECT count(*) FROM visits WHERE name = 'beard' AND snapshot NOT NULL"
        ).fetchone()[0]
    finally:
        database.close()


def test_a_missing_extra_is_named(board, cast_bundle):
    done = subprocess.run(
        [*board(lacking=["waitress"]), "run", cast_bundle, "-", "--web"], capture_output=True
    )
    assert b'"rankeye[web]"' in done.stderr
