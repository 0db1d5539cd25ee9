import json
import queue
import signal
import subprocess
import threading

import pytest

from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene

PATIENCE = 15  # seconds; only a failing test waits so long


@pytest.fixture(scope="session")
def views():
    """320x240 frames, by who is in them."""
    known, stranger = Face(CAST["beard"]), Face(STRANGER)
    return {
        "empty": scene(room(), []),
        "beard": scene(room(), [(known, Pose(80, 100))]),
        "stranger": scene(room(), [(stranger, Pose(240, 100))]),
        "both": scene(room(), [(known, Pose(80, 100)), (stranger, Pose(240, 100))]),
    }


@pytest.fixture(scope="session")
def y4m():
    """y4m(frames) is a stream of five frames a second."""

    def encode(frames, header=True):
        height, width = frames[0].shape
        start = b"YUV4MPEG2 W%d H%d F5:1 Cmono\n" % (width, height) if header else b""
        return start + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)

    return encode


class Lines:
    def __init__(self, file):
        self.queue, self.all = queue.Queue(), []
        self.thread = threading.Thread(target=self.read, args=(file,), daemon=True)
        self.thread.start()

    def read(self, file):
        for line in file:
            self.all.append(line.decode())
            self.queue.put(line.decode())

    def until(self, words=""):
        """The next line that holds `words`."""
        while words not in (line := self.queue.get(timeout=PATIENCE)):
            pass
        return line

    def json(self, words=""):
        return json.loads(self.until(words))


class Command(subprocess.Popen):
    """rankeye in a process of its own, with only what a board has installed."""

    def __init__(self, command, encode, listen=True, **options):
        super().__init__(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
            **options,
        )
        self.encode, self.begun = encode, False
        self.out, self.err = Lines(self.stdout if listen else []), Lines(self.stderr)

    def show(self, *frames):
        self.stdin.write(self.encode(frames, not self.begun))
        self.stdin.flush()
        self.begun = True

    def finish(self):
        self.stdin.close()
        return self.ended()

    def ended(self):
        status = self.wait(PATIENCE)
        self.out.thread.join(), self.err.thread.join()
        return status, "".join(self.out.all), "".join(self.err.all)


@pytest.fixture
def start(board, y4m):
    commands = []

    def call(*arguments, without=(), having=(), **options):
        commands.append(Command([*board(having, without), *arguments], y4m, **options))
        return commands[-1]

    yield call
    for command in commands:
        command.kill()
        command.wait()
