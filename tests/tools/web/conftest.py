import http.client
import io
import json
import queue
import shutil
import threading
import time
from functools import cache
from itertools import count

import numpy as np
import pytest
from PIL import Image

from rankeye_sensor import Disconnected, Frame, Source
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene
from rankeye_tools.service import Session, Settings
from rankeye_tools.web import recorder
from rankeye_tools.web.access import WebSettings
from rankeye_tools.web.sink import WebSink

PATIENCE = 30  # seconds; only a failing test waits so long


@cache
def clip_of(who):
    """A dozen frames of someone who looks about, or of the empty room."""
    if who is None:
        return [scene(room(), [])]
    face = Face({**CAST, "stranger": STRANGER}[who])
    poses = [Pose(160, 100, 38, 0.1 * np.sin(n), 0.3 * np.sin(n / 2), 0.7 * np.sin(n / 3)) for n in range(12)]
    return [scene(room(), [(face, pose)], n) for n, pose in enumerate(poses)]


class Camera(Source):
    """Shows `frames` in a loop. Its clock runs fast, so that visits begin and end quickly."""

    origin, live = "camera", True

    def __init__(self):
        self.frames, self.numbers, self.unplugged = clip_of(None), count(), False

    def show(self, who):
        self.frames = clip_of(who)

    def __iter__(self):
        while not self.unplugged:
            frames, number = self.frames, next(self.numbers)
            pixels = np.ascontiguousarray(frames[number % len(frames)])
            yield Frame(pixels.data, self.origin, pixels.shape[::-1], number / 5)
        raise Disconnected("camera: the camera was unplugged")


class Board:
    """A session with the page on a free port of loopback, and a client for it."""

    def __init__(self, bundle, settings=None, **web):
        self.bundle, self.data, self.camera = bundle, bundle.with_name(bundle.stem + "-data"), Camera()
        self.sink, self.cookie = WebSink(bundle, WebSettings(**{"port": 0} | web)), ""
        self.session = Session(bundle, self.camera, [self.sink], settings or Settings(max_fps=60))
        self.failures = queue.Queue()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        self.until(lambda: self.session.frames)
        self.url, self.port = self.sink.url, int(self.sink.url.rstrip("/").rpartition(":")[2])

    def run(self):
        try:
            self.session.run()
        except Exception as error:
            self.failures.put(error)

    def stop(self):
        self.session.stop()
        self.thread.join(PATIENCE)
        assert not self.thread.is_alive() and self.failures.empty()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            if not self.failures.empty():
                raise self.failures.get()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    def request(self, path, body=None, **headers):
        """The status, the answer (decoded, if JSON) and the response. A header of None is left out."""
        usual = {"X-Requested-With": "rankeye", "Content-Type": "application/json", "Cookie": self.cookie}
        headers = usual | {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(
            "GET" if body is None else "POST", path, data, {k: v for k, v in headers.items() if v}
        )
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        return (
            response.status,
            json.loads(answer) if "json" in response.getheader("Content-Type") else answer,
            response,
        )

    def api(self, path, body=None, **headers):
        status, answer, _ = self.request(f"/api/{path}", body, **headers)
        assert status == 200, answer
        return answer

    def upload(self, name, photos, query=""):
        """Each photo is bytes, or an array to send as a PNG."""
        body = b'--edge\r\nContent-Disposition: form-data; name="name"\r\n\r\n%s\r\n' % name.encode()
        for number, photo in enumerate(photos):
            if not isinstance(photo, bytes):
                Image.fromarray(photo).save(file := io.BytesIO(), "PNG")
                photo = file.getvalue()
            head = (
                b'--edge\r\nContent-Disposition: form-data; name="photos"; filename="%d.png"\r\n\r\n' % number
            )
            body += head + photo + b"\r\n"
        kind = "multipart/form-data; boundary=edge"
        return self.request(f"/api/photos{query}", body + b"--edge--\r\n", Content_Type=kind)[:2]

    def visit(self, who):
        """Let someone come and go, and give their row of the log."""
        before = max((visit["id"] for visit in self.api("visits")["visits"]), default=0)
        self.camera.show(who)
        self.until(lambda: [visit for visit in self.api("visits")["visits"] if visit["id"] > before])
        self.camera.show(None)
        self.until(lambda: not self.session.visits.open)
        return self.api("visits")["visits"][0]

    def sees(self, who, label):
        self.camera.show(who)
        self.until(lambda: [s["label"] for s in self.api("live").get("sightings", [])] == [label])
        self.camera.show(None)
        self.until(lambda: not self.session.visits.open)

    def undo(self):
        return self.api("undo", {"change": self.api("overview")["last_change"]["id"]})

    def people(self):
        return {person["name"]: person for person in self.api("people")["people"]}

    def files(self):
        """The bundle, and every picture that is kept."""
        return {
            path: path.read_bytes()
            for path in [self.bundle, *self.data.glob("[ps][ht]*/**/*")]
            if path.is_file()
        }


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """serve(bundle) starts a board with a copy of that bundle. serve() starts one empty, or restarts it."""
    monkeypatch.setattr(recorder, "BATCH_SECONDS", 0.02)
    boards = []

    def start(bundle=None, settings=None, **web):
        if bundle:
            shutil.copy(bundle, tmp_path / "family.rkb")
        boards.append(Board(tmp_path / "family.rkb", settings, **web))
        return boards[-1]

    yield start
    for board in boards:
        board.stop()
