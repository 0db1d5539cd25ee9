"""Against GStreamer's RTSP server and a small MJPEG server, which each test starts on loopback."""

import base64
import io
import json
import os
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from rankeye_sensor import Disconnected, SourceError
from rankeye_tools.media import network, open_source

PASSWORD = "s3cret/@:#% é+&"
SYSTEM_PYTHON = "/usr/bin/python3"


class RtspServer:
    def __init__(self, clip):
        self.clip, self.port = clip, 0
        self.start()
        self.url = f"rtsp://eye@127.0.0.1:{self.port}/door"

    def start(self):
        script = Path(__file__).with_name("rtsp_server.py")
        command = [SYSTEM_PYTHON, script, self.clip, str(self.port), "eye", PASSWORD]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with self.process.stdout as out:
            self.port = int(out.readline() or pytest.skip("needs GStreamer's RTSP server and python3-gi"))

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def clip(program, views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rtsp")
    Image.fromarray(views["beard"]).save(folder / "a.png")
    encode = "-v error -loop 1 -r 10 -i a.png -t 30 -pix_fmt yuv420p -g 10 -preset ultrafast a.mp4"
    subprocess.run([program("ffmpeg"), *encode.split()], cwd=folder, check=True)
    return folder / "a.mp4"


@pytest.fixture
def rtsp(program, clip):
    program(SYSTEM_PYTHON)
    server = RtspServer(clip)
    yield server
    server.kill()


@pytest.fixture
def mjpeg(views):
    Image.fromarray(views["beard"]).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    asked = []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            basic = "Basic " + base64.b64encode(f"eye:{PASSWORD}".encode()).decode()
            if self.path == "/moved":
                return self.answer(302, "Location", f"http://127.0.0.1:{server.server_port}/elsewhere")
            if self.path == "/index.html":
                return self.answer(200, "Content-Type", "text/html", b"<html>A camera's home page</html>")
            if self.headers["Authorization"] != basic and "pwd=s3cret%2F%40" not in self.path:
                return self.answer(401, "WWW-Authenticate", 'Basic realm="camera"')
            self.answer(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
            for number in range(40):
                data = jpeg.getvalue()[: 300 if number == 20 else None]
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
                self.wfile.write(head + data + b"\r\n")
                time.sleep(0.01)

        def answer(self, status, header, value, body=b""):
            self.send_response(status)
            self.send_header(header, value)
            if body:
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        server.host, server.asked = f"127.0.0.1:{server.server_port}", asked
        server.handle_error = lambda *_: None  # the reader hangs up
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_run_outlives_a_server_that_is_killed_and_never_shows_the_password(rtsp, start, cast_bundle):
    environment = os.environ | {"RANKEYE_CAMERA_PASSWORD": PASSWORD}
    run = start("run", cast_bundle, rtsp.url, "--events", "--json", having=["av", "PIL"], env=environment)
    assert run.out.json("verdict")["name"] == "beard"
    assert b"s3cret" not in Path(f"/proc/{run.pid}/cmdline").read_bytes()
    rtsp.kill()
    run.out.until("left"), run.err.until("waiting for it")
    rtsp.start()
    assert run.out.json("verdict")["source"] == f"rtsp://127.0.0.1:{rtsp.port}/door"
    run.terminate()
    status, out, err = run.ended()
    assert status == 0 and "s3cret" not in out + err


def test_a_slow_reader_gets_the_newest_frame_and_a_frozen_server_times_out(rtsp, monkeypatch):
    monkeypatch.setattr(network, "READ_TIMEOUT", 2)
    source = open_source(rtsp.url, password=PASSWORD, size=(160, 120))
    frames = iter(source)
    first = next(frames)
    assert (first.width, first.size) == (160, (320, 240))
    dropped = source.dropped
    time.sleep(0.6)
    assert next(frames).time > first.time and source.dropped > dropped
    rtsp.process.send_signal(signal.SIGSTOP)
    with pytest.raises(Disconnected, match="silent"):
        list(frames)


def test_a_wrong_password_path_or_port_is_named(rtsp, cli, cast_bundle, tmp_path):
    def failure(url, password):
        (tmp_path / "password").write_text(password + "\r\n", "utf-8-sig")
        status, _, err = cli("run", cast_bundle, url, "--camera-password-file", tmp_path / "password")
        assert (status, err.count("\n")) == (1, 1) and "s3cret" not in err
        return err

    assert "refused the user or password" in failure(rtsp.url, "s3cret, but wrong")
    assert "no stream at this path" in failure(rtsp.url.replace("door", "gate"), PASSWORD)
    rtsp.kill()
    assert "Connection refused" in failure(rtsp.url, PASSWORD)


@pytest.mark.parametrize("url", ["http://eye@{}/video", "http://{}/video?user=eye&pwd={{password}}"])
def test_mjpeg_goes_on_past_a_damaged_frame_until_the_camera_hangs_up(mjpeg, url):
    source, frames = open_source(url.format(mjpeg.host), password=PASSWORD), []
    with pytest.raises(Disconnected):
        frames.extend(source)
    assert {(frame.origin, frame.size) for frame in frames} == {(f"http://{mjpeg.host}/video", (320, 240))}
    assert source.dropped >= 1 and len(frames) + source.dropped == 40


def test_mjpeg_is_recognised_through_the_command(mjpeg, start, cast_bundle):
    environment = os.environ | {"RANKEYE_CAMERA_PASSWORD": PASSWORD}
    url = f"http://eye@{mjpeg.host}/video"
    run = start("run", cast_bundle, url, "--json", having=["av", "PIL"], env=environment)
    assert json.loads(run.out.until("beard"))["sightings"]


def test_a_page_that_is_no_stream_and_a_redirect_are_refused(mjpeg):
    with pytest.raises(SourceError, match="not an MJPEG stream"):
        list(open_source(f"http://{mjpeg.host}/index.html"))
    with pytest.raises(SourceError):
        list(open_source(f"http://eye@{mjpeg.host}/moved", password=PASSWORD))
    assert "/elsewhere" not in mjpeg.asked


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rtsp://eye:s3cret@{}/door", "RANKEYE_CAMERA_PASSWORD"),
        ("rtsp://eye:s3cret/#?@{}/door", "RANKEYE_CAMERA_PASSWORD"),
        ("rtsp://eye:12/s3cret@{}/door", "RANKEYE_CAMERA_PASSWORD"),
        ("rtsp://eye@home:s3cret@{}/door", "RANKEYE_CAMERA_PASSWORD"),
        ("http://{}/video?user=eye&password=s3cret", "RANKEYE_CAMERA_PASSWORD"),
        ("rtsp://{}/user=eye_password=s3cret_channel=1", "RANKEYE_CAMERA_PASSWORD"),
        ("http://{}/video?pwd={{password}}", "asks for a password"),
        ("rtsps://eye:s3cret@{}/door", "pipe others in"),
        ("rtsp://{}port/door", "CAMERA[:PORT]"),
    ],
)
def test_a_bad_address_is_refused_without_quoting_it(mjpeg, cli, cast_bundle, url, cause):
    status, _, err = cli("run", cast_bundle, url.format(mjpeg.host))
    assert status == 1 and cause in err and "s3cret" not in err and not mjpeg.asked


def test_a_slow_decoder_skips_to_a_key_frame_instead_of_falling_behind():
    lag, now, delays = network.Lag(), 0.0, []
    for number in range(2000):  # 25 frames a second, of which the board decodes 10
        sent = number / 25
        waited, now = now < sent, max(now, sent)
        if not lag.must_skip(now, 1000 + sent, number % 50 == 0, waited):
            delays.append(now - sent)
            now += 0.1
    assert max(delays) <= network.MAX_LAG + 0.1 and len(delays) > 500
