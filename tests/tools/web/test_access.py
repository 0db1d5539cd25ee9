"""The page is closed by default. Every request here goes to the test's own server on loopback."""

import os
import socket
import time

import pytest

from rankeye_tools.web import access

PASSWORD = "open sésame"
READS = [
    "overview",
    "status",
    "live",
    "visits",
    "strangers",
    "people",
    "visits/1/snapshot",
    "enrolment/0",
    "picture",
]


@pytest.mark.parametrize(
    ("options", "password", "cause"),
    [
        (["--web", "0.0.0.0:0"], "", "needs a password"),
        (["--web", "[::]:0"], "", "needs a password"),
        (["--web", "0", "--web-name", "door.test"], "", "needs a password"),
        (["--web", "0"], "short", "at least 8"),
        (["--web", "door"], "", "HOST:PORT"),
        (["--web-data", "somewhere"], "", "need --web"),
    ],
)
def test_an_unsafe_or_bad_setting_is_refused_before_anything_is_made(
    cli, tmp_path, monkeypatch, options, password, cause
):
    monkeypatch.setenv("RANKEYE_WEB_PASSWORD", password)
    status, _, err = cli("run", tmp_path / "new.rkb", tmp_path / "a.png", *options)
    assert status and cause in err and err.count("\n") == 1 and not os.listdir(tmp_path)


def test_a_port_in_use_is_named(cli, cast_bundle, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        err = cli("run", cast_bundle, tmp_path, "--web", port, "--web-data", tmp_path / "data")[2]
    assert f"127.0.0.1:{port}: Address already in use" in err


def test_other_hosts_and_other_sites_are_refused(serve, cast_bundle):
    board = serve(cast_bundle)
    assert board.url.startswith("http://127.0.0.1:")
    assert board.request("/", Host=f"localhost:{board.port}")[0] == 200
    for host in (
        "rebound.test",
        "localhost.rebound.test",
        "127.0.0.1.rebound.test",
        socket.gethostname() + ".local",
    ):
        assert [board.request(path, Host=host)[0] for path in ("/", "/api/live")] == [403, 403]
    for headers in [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{board.port + 1}"},
        {"Sec_Fetch_Site": "same-site"},
    ]:
        assert board.request("/api/live", **headers)[0] == 403
        assert board.request("/api/settings", {"rotate": 90}, **headers)[0] == 403
    assert board.request("/api/settings", {"rotate": 90}, X_Requested_With=None)[0] == 403
    assert board.api("overview")["rotate"] == 0
    board.api("settings", {"rotate": 90}, Origin=board.url.rstrip("/"))
    for path in "/", "/api/live", "/nothing":
        headers = board.request(path)[2].headers
        assert (
            "frame-ancestors 'none'" in headers["Content-Security-Policy"]
            and headers["Cache-Control"] == "no-store"
        )


def test_with_a_password_nothing_is_shown_or_changed_before_logging_in(serve, cast_bundle):
    board = serve(cast_bundle, password=PASSWORD, host_names=["Door.test"])
    assert {board.request(f"/api/{path}")[0] for path in READS} == {401}
    assert board.request("/api/people/remove", {"name": "beard"})[0] == 401
    assert [board.request("/", Host=host)[0] for host in ("door.test", "192.0.2.7:80", "other.test")] == [
        200,
        200,
        403,
    ]
    cookie = board.request("/api/login", {"password": PASSWORD})[2].getheader("Set-Cookie")
    assert "httponly" in cookie.lower() and "samesite=strict" in cookie.lower()
    board.cookie = cookie.partition(";")[0]
    assert "beard" in board.api("overview")["names"]
    board.api("logout", {})
    assert board.request("/api/overview")[0] == 401


def test_guessing_is_limited_whatever_address_the_guesser_claims(serve, cast_bundle, monkeypatch):
    board = serve(cast_bundle, password=PASSWORD)
    guesses = [
        board.request("/api/login", {"password": "guess"}, X_Forwarded_For=f"192.0.2.{n}")[0]
        for n in range(7)
    ]
    assert guesses == [401] * 5 + [429] * 2
    assert board.request("/api/login", {"password": PASSWORD})[0] == 429
    monkeypatch.setattr(access, "WINDOW", 0)
    assert board.request("/api/login", {"password": PASSWORD})[0] == 200


def test_bad_requests_get_a_sentence_and_change_nothing(serve, cast_bundle, tmp_path):
    board = serve(cast_bundle)
    (tmp_path / "private.png").write_text("private")
    before = board.files()
    for path, body in [
        ("settings", b"{"),
        ("settings", [1]),
        ("settings", {"rotate": 45}),
        ("settings", {"rotate": 90.0}),
        ("settings", {"ignore_areas": [[0, 0, 0, 0]]}),
        ("settings", {"ignore_areas": [[1, 2, "3", 4]]}),
        ("settings", {"ignore_areas": [[1, 1, 1, 1]] * 99}),
        ("enrolment", {"name": " "}),
        ("enrolment", {"name": "a\nb"}),
        ("enrolment", {"name": "\ud800"}),
        ("enrolment", {"name": "x" * 61}),
        ("enrolment/save", {"id": "none"}),
        ("visits/teach", {"visits": ["1"], "name": "Ann"}),
        ("visits/teach", {"visits": [2**70], "name": "Ann"}),
        ("visits/teach", {"visits": [99], "name": "Ann"}),
        ("people/remove", {"name": "nobody here"}),
        ("people/rename", {"name": "beard", "to": "fringe"}),
        ("strictness", {"false_accepts": 7.0}),
        ("undo", {"change": "none"}),
        ("visits?before=soon", None),
        ("picture?name=..&file=../../private.png", None),
        (f"picture?file={tmp_path}/private.png", None),
    ]:
        status, answer, _ = board.request(f"/api/{path}", body)
        assert 400 <= status < 500 and answer["error"], path
    assert board.request("/static/..%2Fapp.py")[0] == 404
    assert board.upload("Ann", [b"not a picture"])[0] == 400
    assert board.upload("Ann", [b"x"] * 31)[0] == 400
    assert board.request("/api/photos", b"", Content_Length="26000000")[0] == 413
    assert board.files() == before and board.api("overview")["rotate"] == 0


def test_a_stalled_viewer_holds_up_neither_frames_nor_other_viewers(serve, cast_bundle):
    board = serve(cast_bundle)
    stalled = [socket.socket() for _ in range(6)]  # more than the server has threads
    for viewer in stalled:
        viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        viewer.connect(("127.0.0.1", board.port))
        viewer.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n")
    time.sleep(0.1)
    first = board.api("live")["frame"]
    board.until(lambda: board.api("live")["frame"] > first)
    for viewer in stalled:
        viewer.close()
