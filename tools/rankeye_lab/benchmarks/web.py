"""What `rankeye run --web` costs in memory and time, and how soon a change takes effect. It reads /proc."""

import io
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from PIL import Image

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import load_frames
from rankeye_lab.benchmarks.service import RANKEYE
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import duration, require_compiled
from rankeye_models import enrol

PEOPLE = 20
PHOTOS = 12  # of the newcomer
RATE = 25  # frames a second
TURNS = 5
WATCH_SECONDS = 10  # before each reading of memory with viewers
VIEWERS = 5


class Run:
    """`rankeye run BUNDLE -` in a process of its own."""

    def __init__(self, bundle: Path, header: bytes, web: bool) -> None:
        command = [sys.executable, "-c", RANKEYE, "run", str(bundle), "-", *(["--web", "0"] * web)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.frames, self.lines = self.process.stdin, io.BufferedReader(self.process.stdout)  # type: ignore[type-var]
        self.port = int(re.findall(rb":(\d+)/", self.process.stderr.readline())[0]) if web else 0
        self.frames.write(header)

    def close(self) -> None:
        self.frames.close()
        self.process.wait()

    def show(self, frame: bytes) -> bytes:
        self.frames.write(frame)
        return self.lines.readline()

    def cpu_seconds(self) -> float:
        """Of all its threads."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def resident(self) -> str:
        kilobytes = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]
        return f"{int(kilobytes) * 1024 / 1e6:.1f} MB"

    def ask(self, path: str, body: bytes | None = None, kind: str = "application/json") -> Any:
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            headers = {"X-Requested-With": "rankeye", "Content-Type": kind}
            connection.request("POST" if body else "GET", f"/api/{path}", body, headers)
            answer = json.load(connection.getresponse())
        if "error" in answer or "doubt" in answer:
            raise ValueError(f"api/{path}: {answer}")
        return answer


def measure(bench: Bench) -> Iterator[Table]:
    require_compiled()
    clip = load_frames(bench.data / "video" / "david")
    height, width = clip[0].shape
    header = b"YUV4MPEG2 W%d H%d F%d:1 Cmono\n" % (width, height, RATE)
    frames = [b"FRAME\n" + pixels.tobytes() for pixels in clip]
    names = sorted({shot.person for shot in bench.orl.enrolment})[:PEOPLE]
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "door.rkb")
        bundle.write_bytes(enrol(bench.orl.gallery(names)))
        with closing(Run(bundle, header, False)) as plain, closing(Run(bundle, header, True)) as served:
            yield _costs(plain, served, frames)
            photos = [Image.fromarray(pixels) for pixels in clip[:: max(len(clip) // PHOTOS, 1)][:PHOTOS]]
            yield _changes(served, frames[len(frames) // 2], photos)


def _costs(plain: Run, served: Run, frames: Sequence[bytes]) -> Table:
    note = (
        f"`video/david` on a pipe, with {PEOPLE} of ORL's people enrolled. Time is that of all the process's "
        f"threads, over {TURNS} passes in which the two take turns on each frame. Viewers ask ten times a "
        f"second, of {RATE} frames; the stalled one goes on asking, and never reads."
    )
    table = Table("`rankeye run BUNDLE -`", ["A frame", "Resident"], note)
    for run in plain, served:
        run.show(frames[0])
    before = plain.cpu_seconds(), served.cpu_seconds()
    for frame in list(frames) * TURNS:
        plain.show(frame), served.show(frame)
    alone, beside = (
        (run.cpu_seconds() - start) / (TURNS * len(frames))
        for run, start in zip((plain, served), before, strict=True)
    )
    table.add("Without the page", [duration(alone), plain.resident()])
    table.add("`--web`, no viewer", [f"{duration(beside)} ({beside / alone - 1:+.0%})", served.resident()])
    done = threading.Event()
    viewers = [threading.Thread(target=_watch, args=(served, done, number == 0)) for number in range(VIEWERS)]
    for viewer in viewers:
        viewer.start()
    try:
        for period in 1, 2, 3:
            start, count = served.cpu_seconds(), round(WATCH_SECONDS * RATE)
            for number in range(count):
                served.show(frames[number % len(frames)])
                time.sleep(1 / RATE)
            label = f"{VIEWERS} viewers, one stalled, after {period * WATCH_SECONDS} s"
            table.add(label, [duration((served.cpu_seconds() - start) / count), served.resident()])
    finally:
        done.set()
        for viewer in viewers:
            viewer.join()
    return table


def _watch(run: Run, done: threading.Event, stalled: bool) -> None:
    with socket.create_connection(("127.0.0.1", run.port), timeout=0.1) as deaf:
        while not done.wait(0.1):
            if stalled:
                with suppress(OSError):
                    deaf.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n")
            else:
                run.ask("live")


def _changes(run: Run, frame: bytes, photos: Sequence[Image.Image]) -> Table:
    upload = b'--edge\r\nContent-Disposition: form-data; name="name"\r\n\r\nDavid\r\n'
    for number, photo in enumerate(photos):
        photo.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        upload += (
            b'--edge\r\nContent-Disposition: form-data; name="photos"; filename="%d.jpg"\r\n\r\n' % number
        )
        upload += jpeg.getvalue() + b"\r\n"
    changes: dict[str, Callable[[], object]] = {
        f"Enrol from {len(photos)} photos": lambda: run.ask(
            "photos?anyway=1", upload + b"--edge--\r\n", "multipart/form-data; boundary=edge"
        ),
        "Rename": lambda: run.ask("people/rename", b'{"name": "David", "to": "Dave"}'),
        "Undo": lambda: run.ask(
            "undo", json.dumps({"change": run.ask("overview")["last_change"]["id"]}).encode()
        ),
        "Remove a person": lambda: run.ask("people/remove", b'{"name": "David"}'),
    }
    seconds: dict[str, list[float]] = {label: [] for label in changes}
    for _ in range(TURNS):
        for label, change in changes.items():
            began = time.perf_counter()
            change()
            run.show(frame)  # which loads the new bundle
            seconds[label].append(time.perf_counter() - began)
    note = f"On the clock, from the request until the new bundle has answered a frame. Median of {TURNS}."
    table = Table(f"A change among {PEOPLE} people", ["Takes effect in"], note)
    for label, each in seconds.items():
        table.add(label, [duration(statistics.median(each))])
    return table
