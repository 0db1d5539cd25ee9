"""A Session from Python, without the command."""

import io
import json
import threading
from itertools import count

import numpy as np
import pytest

from rankeye_sensor import Frame, Source
from rankeye_tools.service import JsonSink, Session, Settings, Sink, SnapshotSink, TextSink


class Camera(Source):
    live = True

    def __init__(self, picture, frames=None):
        self.picture, self.frames = np.ascontiguousarray(picture), frames

    def __iter__(self):
        for number in range(self.frames) if self.frames else count():
            yield Frame(self.picture.data, "camera", self.picture.shape[::-1], number / 5)


class Diary(Sink):
    def __init__(self):
        self.events, self.names, self.closed, self.named = [], [], False, threading.Event()

    def on_frame(self, seen):
        self.names.append({sighting.name for sighting in seen.sightings})

    def on_event(self, seen, event):
        self.events.append((event.kind, event.visit.name))
        if event.visit.name:
            self.named.set()

    def close(self):
        self.closed = True


def test_each_sink_hears_the_same_visit(cast_bundle, views, tmp_path):
    text, lines, diary = io.StringIO(), io.StringIO(), Diary()
    sinks = [TextSink(file=text), JsonSink(events=True, file=lines), SnapshotSink(tmp_path), diary]
    Session(cast_bundle, Camera(views["beard"], 6), sinks).run()
    assert diary.events == [("arrived", None), ("verdict", "beard"), ("left", "beard")] and diary.closed
    assert text.getvalue().count("\n") == 6 and "beard (+" in text.getvalue()
    snapshots = {json.loads(line)["snapshot"] for line in lines.getvalue().splitlines()}
    assert snapshots == {str(path) for path in tmp_path.iterdir()}


def test_another_thread_changes_the_settings_and_stops_it(cast_bundle, views):
    session = Session(
        cast_bundle, Camera(np.rot90(views["beard"], 2)), [diary := Diary()], Settings(max_fps=50)
    )
    thread = threading.Thread(target=session.run, daemon=True)
    thread.start()
    session.settings = session.settings._replace(rotate=180)
    assert diary.named.wait(15)
    session.stop()
    thread.join(15)
    assert diary.closed and diary.events[-1] == ("left", "beard")


def test_a_sink_that_fails_costs_the_others_no_event(cast_bundle, views):
    class ClosedPipe(Sink):
        def on_event(self, seen, event):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        Session(cast_bundle, Camera(views["beard"], 6), [ClosedPipe(), diary := Diary()]).run()
    assert [kind for kind, _ in diary.events] == ["arrived", "verdict", "left"] and diary.closed


@pytest.mark.parametrize(
    ("areas", "names"),
    [
        ([], {"beard", None}),
        (["160,0,999,240"], {"beard"}),
        (["0, 0, 160, 240"], {None}),
        (["0,0,160,240", "160,0,160,240"], set()),
    ],
)
def test_areas_to_ignore_refer_to_the_rotated_picture(cli, cast_bundle, views, y4m, tmp_path, areas, names):
    (tmp_path / "a.y4m").write_bytes(y4m([np.rot90(views["both"])] * 6))
    options = [f"--ignore-area={area}" for area in areas]
    out = cli("run", cast_bundle, tmp_path / "a.y4m", "--json", "--rotate", 90, *options)[1]
    assert {sighting["name"] for sighting in json.loads(out.splitlines()[-1])["sightings"]} == names


@pytest.mark.parametrize("settings", [{"rotate": 45}, {"max_fps": 0}, {"ignore_areas": [(0, 0, 0, 9)]}])
def test_a_bad_setting_is_refused_at_once(cast_bundle, views, settings):
    with pytest.raises(ValueError, match=r"rotate|max_fps|area"):
        Session(cast_bundle, Camera(views["empty"]), settings=Settings(**settings))
