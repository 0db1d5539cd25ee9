import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rankeye import bundle
from rankeye_sensor import Disconnected, Frame, Source, SourceError, grey_pixels
from rankeye_tools import service
from rankeye_tools.service import feed as feeding
from rankeye_tools.service import snapshots
from rankeye_tools.service.stopping import Stopper


def events(out):
    return [(line["event"], line.get("name")) for line in map(json.loads, out.splitlines())]


def test_a_visit_with_gaps_is_three_events(start, cast_bundle, views):
    run = start("run", cast_bundle, "-", "--events", "--json")
    run.show(views["empty"], views["beard"])
    assert run.out.json()["frame"] == 1
    run.show(*([views["empty"]] * 6 + [views["beard"]] * 3) * 2, *[views["empty"]] * 25)
    run.show(*[views["stranger"]] * 25)
    status, out, err = run.finish()
    assert (status, err) == (0, "")
    assert events(out) == [
        *[("arrived", None), ("verdict", "beard"), ("left", "beard")],
        *[("arrived", None), ("verdict", None), ("left", None)],
    ]


def test_a_second_and_a_half_away_is_no_departure_at_30_frames_a_second(
    cli, cast_bundle, views, y4m, tmp_path
):
    frames = [views["beard"]] * 3 + [views["empty"]] * 45 + [views["beard"]] * 6
    (tmp_path / "a.y4m").write_bytes(y4m(frames).replace(b"F5:1", b"F30:1", 1))
    out = cli("run", cast_bundle, tmp_path / "a.y4m", "--events", "--json")[1]
    assert events(out) == [("arrived", None), ("verdict", "beard"), ("left", "beard")]


def test_each_still_picture_has_its_own_visits(cli, cast_bundle, views, tmp_path):
    Image.fromarray(views["both"]).save(tmp_path / "a.png")
    lines = [line.split(": ")[1] for line in cli("run", cast_bundle, tmp_path, "--events")[1].splitlines()]
    assert [line.split(" (")[0].split(" after")[0] for line in lines] == [
        *["arrived", "is beard", "beard left"],
        *["arrived", "is stranger", "stranger left"],
    ]


@pytest.mark.parametrize("live", [[], ["--live"]])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_ends_the_visits_even_on_a_silent_pipe(start, cast_bundle, views, live, number, status):
    run = start("run", cast_bundle, "-", "--events", "--json", *live)
    run.show(views["beard"])
    run.out.until("verdict")
    run.send_signal(number)
    ended, out, err = run.ended()
    assert (ended, events(out)[-1], err) == (status, ("left", "beard"), "")


def test_a_closed_pipe_is_noticed_without_a_line_to_write(start, cast_bundle, views):
    run = start("run", cast_bundle, "-", "--events", listen=False)
    run.stdout.close()
    assert run.ended() == (141, "", "")


def test_a_slow_reader_of_a_live_pipe_gets_the_newest_frame_and_counts_the_rest(start, cast_bundle, views):
    run = start("run", cast_bundle, "-", "--live", "--json", "--max-fps", 2)
    run.show(views["beard"])
    run.out.until()
    run.show(*[views["beard"]] * 40, views["empty"])
    status, out, err = run.finish()
    last = json.loads(out.splitlines()[-1])
    assert status == 0 and last["sightings"] == []
    assert last["dropped"] > 0 and last["frame"] + 1 + last["dropped"] == 42
    assert f"dropped {last['dropped']}" in err


def test_a_cap_slows_a_pipe_but_skips_nothing(start, cast_bundle, views):
    began = time.monotonic()
    run = start("run", cast_bundle, "-", "--max-fps", 20)
    run.show(*[views["empty"]] * 11)
    assert run.finish()[1].count("nobody") == 11 and time.monotonic() - began >= 0.5


def test_a_replaced_bundle_is_used_and_a_bad_one_is_not(start, cast_bundle, views, tmp_path):
    path = Path(shutil.copy(cast_bundle, tmp_path))
    fields = bundle.read(path).fields
    renamed = bundle.encode(fields | {"names": [name.upper() for name in fields["names"]]})
    run = start("run", path, "-", "--json")

    swaying = cycle([views["beard"], np.roll(views["beard"], 8, axis=1)])  # or it would pass for a portrait

    def name():
        run.show(next(swaying))
        return run.out.json()["sightings"][0]["name"]

    assert name() == "beard"
    path.unlink()
    assert name() == "beard"
    path.write_bytes(renamed[:9999])
    while not run.err.all:
        assert name() == "beard"
    assert "damaged" in run.err.until("earlier bundle")
    path.write_bytes(renamed)
    assert name() == "BEARD"
    assert run.finish()[2].count("\n") == 2


def test_a_fifo_outlives_its_writers(start, cast_bundle, views, y4m, tmp_path):
    os.mkfifo(tmp_path / "camera")
    run = start("run", cast_bundle, tmp_path / "camera", "--live", "--events", "--json")
    for track in (1, 2):
        (tmp_path / "camera").write_bytes(y4m([views["beard"]]))
        assert run.out.json("left")["track"] == track
        run.err.until("waiting for it")
    run.terminate()
    assert run.ended()[0] == 0


class Flaky(Source):
    """Each iteration gives one frame or none, and then raises."""

    live = True

    def __init__(self, script):
        self.script = iter(script)

    def __iter__(self):
        for step in self.script:
            if step is not None:
                raise step
            yield Frame(grey_pixels(bytes(4), 2, 2), "camera", (2, 2), 0.0)


def test_a_device_is_tried_until_it_returns_and_each_trouble_told_once(monkeypatch, capsys):
    monkeypatch.setattr(feeding, "LAST_RETRY", 0)
    script = [None, *[Disconnected("unplugged")] * 3, SourceError("forbidden"), None]
    with Stopper() as stopper:
        assert [bool(frame) for frame in feeding.feed(Flaky(script), stopper)] == [1, 0, 0, 0, 0, 1]
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == [
        "unplugged;",
        "forbidden;",
        "camera:",
    ]


@pytest.mark.parametrize("script", [[Disconnected("no such camera")], [None, SourceError("unreadable")]])
def test_a_device_that_never_worked_or_is_not_merely_away_is_an_error(script):
    with pytest.raises(SourceError), Stopper() as stopper:
        list(feeding.feed(Flaky(script), stopper))


def test_a_strangers_snapshot_is_private_and_enrols_them(start, cli, cast_bundle, views, tmp_path):
    run = start("run", cast_bundle, "-", "--events", "--json", "--snapshots", tmp_path / "seen")
    run.show(*[views["both"]] * 3)
    (path,) = {
        line["snapshot"] for line in map(json.loads, run.finish()[1].splitlines()) if line["box"][0] > 160
    }
    assert len(os.listdir(tmp_path / "seen")) == 2
    assert (os.stat(tmp_path / "seen").st_mode & 0o777, os.stat(path).st_mode & 0o777) == (0o700, 0o600)
    family = shutil.copy(cast_bundle, tmp_path)
    status, _, err = cli("add", family, "Neighbour", path)
    assert status == 0 and path not in err
    Image.fromarray(views["stranger"]).save(tmp_path / "later.png")
    assert "Neighbour" in cli("run", family, tmp_path / "later.png")[1]


@pytest.mark.parametrize("limit", ["bytes", "files"])
def test_only_the_oldest_snapshots_make_room(cli, cast_bundle, views, tmp_path, monkeypatch, limit):
    seen, photo = tmp_path / "seen", tmp_path / "a.png"
    seen.mkdir()
    (seen / "holiday.png").write_bytes(bytes(999_999))
    Image.fromarray(views["beard"]).save(photo)
    assert cli("run", cast_bundle, photo, "--snapshots", seen)[0] == 0
    (first,) = seen.glob("visit-*")
    with Image.open(first) as saved:
        assert np.array_equal(saved, views["beard"])
    megabytes = 3.5 * first.stat().st_size / 1e6 if limit == "bytes" else 50
    monkeypatch.setattr(snapshots, "MAX_FILES", 3 if limit == "files" else 99)
    for _ in range(5):
        cli("run", cast_bundle, photo, "--snapshots", seen, "--snapshots-mb", megabytes)
    assert sorted(name[:12] for name in os.listdir(seen)) == [
        "holiday.png",
        *(f"visit-00000{n}" for n in "456"),
    ]


def test_a_snapshot_that_cannot_be_saved_stops_nothing(start, cast_bundle, views, tmp_path):
    run = start("run", cast_bundle, "-", "--snapshots", tmp_path / "seen")
    run.show(views["empty"])
    run.out.until()
    (tmp_path / "seen").rmdir()
    (tmp_path / "seen").touch()
    run.show(views["both"], views["both"])
    status, out, err = run.finish()
    assert (status, out.count("\n"), err.count("\n")) == (0, 3, 1) and "not a folder" in err


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", ">&-", ">&- 2>&- <&-"])
def test_a_full_or_closed_stream_stops_nothing(board, cast_bundle, views, y4m, tmp_path, redirection):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.txt").touch()  # which is told of on standard error
    (tmp_path / "in/2.y4m").write_bytes(y4m([views["beard"]] * 5))
    command = [*board(), "run", cast_bundle, tmp_path / "in", "--events", "--snapshots", tmp_path / "seen"]
    done = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *command], capture_output=True, text=True)
    assert done.returncode == 0 and len(os.listdir(tmp_path / "seen")) == 1
    assert done.stdout.count("\n") == (3 if redirection.startswith("2") else 0)


def test_the_watchdog_is_fed_by_the_frame_loop_and_starves_when_it_hangs(start, cast_bundle, views, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(15)
        environment = os.environ | {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "1000"}
        run = start("run", cast_bundle, "-", env=environment)
        for _ in range(2):
            assert systemd.recv(99) == b"WATCHDOG=1"
            systemd.settimeout(0.2)
            with pytest.raises(TimeoutError):  # the pipe is silent, so the loop is stuck
                systemd.recv(99)
            systemd.settimeout(15)
            run.show(views["empty"])


def test_systemd_accepts_the_unit(program, tmp_path):
    unit = Path(service.__file__).with_name("rankeye@.service").read_text()
    (tmp_path / "rankeye@pi.service").write_text(unit.replace("/opt/rankeye/bin/rankeye", sys.executable))
    done = subprocess.run(
        [program("systemd-analyze"), "verify", tmp_path / "rankeye@pi.service"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "rankeye" not in done.stderr
