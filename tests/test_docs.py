"""The manual's examples run as written, in a folder that holds the files that they name."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rankeye
from rankeye_sensor import Frame
from rankeye_tools.cli import COMMANDS, Parser
from rankeye_tools.drawn import CAST, photos
from rankeye_tools.drawn.parts import Laid, bench, lay
from rankeye_tools.media.writers import open_writer

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCKS = [
    (page, code) for page, text in PAGES.items() for code in re.findall(r"```python\n(.*?)```", text, re.S)
]
# These are parsed but not run: they need a device, a server or a program of the user's.
ELSEWHERE = re.compile(r"/dev/|/etc/|/var/|://|\b(usb|picam|devices|read-sensor|sudo|ssh|seen)\b")
STATES = "idle", "blocked", "running"


def command_lines(text):
    fenced = re.findall(r"^```\w*\n(.*?)^```", text, re.S | re.M)
    lines = "".join(fenced).replace("\\\n", " ").splitlines() + re.findall(r"^    (\S.*)", text, re.M)
    lines = [re.sub(r"^\w+\$|(^|\s+)#.*", "", line).strip() for line in lines]
    return [line for line in lines if re.search(r"(^|\| )rankeye [a-z]+", line)]


def is_synopsis(line):
    return re.search(r"\[| [A-Z]{3,}\b", line)


def can_run(line):
    return not is_synopsis(line) and not ELSEWHERE.search(line)


def arguments_of(line):
    return shlex.split(re.search(r"(?:^|\| )rankeye ([^|<>]*)", line)[1])


LINES = {page: lines for page, text in PAGES.items() if (lines := command_lines(text))}


def views_of(part):
    return [lay(bench(), [Laid(part, 150, 120, 80, angle)]) for angle in (0, 100)]


@pytest.fixture(scope="module")
def files(tmp_path_factory, cast_bundle):
    root = tmp_path_factory.mktemp("manual")
    shutil.copy(cast_bundle, root / "family.rkb")
    pictures = {f"photos/{name}": photos(looks, 2) for name, looks in CAST.items()}
    pictures |= {f"parts/{part}": views_of(part) for part in ("bolt", "nut")}
    for name in "empty.png", "empty.pgm":
        Image.fromarray(bench()).save(root / name)
    for folder, frames in pictures.items():
        (root / folder).mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(root / folder / f"{number}.png")
    writer = open_writer(str(root / "clip.mp4"))
    for frame in pictures["photos/beard"]:
        writer.write(Image.fromarray(frame), Frame(frame, "clip", (320, 240)))
    writer.close()
    for name in "doorstep.mp4", "belt.mp4":
        shutil.copy(root / "clip.mp4", root / name)
    shutil.copy(ROOT / "tests/firmware_iface/recorded/drawn.rkw", root / "door.rkw")
    (root / "parts.csv").write_text("mass,kind\n" + "".join(f"{n},{'ab'[n > 9]}\n" for n in range(20)))
    states = [f"{n % 3 + n / 100},{14 * (n % 3 == 2) + n / 50},{STATES[n % 3]}\n" for n in range(60)]
    (root / "pump.csv").write_text("current,flow,state\n" + "".join(states))
    rng = np.random.default_rng(0)
    for name in "fan/slow/1", "fan/slow/2", "fan/fast/1", "fan/fast/2", "later/slow/1", "moved":
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        hum = np.sin(np.arange(1000)[:, None] * (1 if "fast" in name else 0.2) + [0, 1, 2])
        np.savetxt(root / f"{name}.csv", rng.normal(hum, 0.1), "%.3f", ",")
    return root


@pytest.fixture
def here(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))


def test_the_examples_are_found():
    assert len(BLOCKS) >= 7 and {"README.md", "door-camera.md", "sensor-log.md"} <= LINES.keys()


def links_of(page):
    """Each link's file, and the heading that it names there or ''."""
    here = ROOT / page if page == "README.md" else ROOT / "docs" / page
    prose = re.sub(r"```.*?```|`.*?`", "", PAGES[page], flags=re.S)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (here.parent / file).resolve() if file else here, heading


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, heading in links_of(page):
        assert file.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], file


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "edge", "firmware_iface", "models", "tools", "tests"
    files = ["/setup.py", *(path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.py"))]
    named = re.findall(r"`([\w/]+\.py)`", PAGES[page])
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_every_page_is_two_links_from_the_readme():
    near = {file.name for file, _ in links_of("README.md")} & PAGES.keys()
    linked = {file.name for page in near for file, _ in links_of(page)}
    assert PAGES.keys() - near - linked == {"README.md"}


@pytest.mark.parametrize("page", dict(BLOCKS))
def test_python_examples_run(here, cli, page):
    for line in LINES.get(page, []):  # a walk-through's Python loads the bundle that its commands made
        if re.match(r"rankeye (fit|train --objects) ", line) and can_run(line):
            cli(*arguments_of(line))
    model, frames = rankeye.Recognizer.load("family.rkb"), photos(CAST["beard"], 2)
    labels = np.arange(30) % 3
    table = 3 * labels[:, None] + np.random.default_rng(0).normal(size=(30, 2))
    names = {
        "rankeye": rankeye,
        "model": model,
        "stream": model.stream(),
        "frame": frames[0],
        "frames": frames,
    }
    names |= {"empty": bench(), "bolts": views_of("bolt"), "nuts": views_of("nut")}
    names |= {"X": table, "y": labels, "labels": labels, "rows": table[:3]}
    names |= {name: getattr(import_module("rankeye_models"), name) for name in ("RVC", "RVR")}
    for code in (code for where, code in BLOCKS if where == page):
        code = code.replace('"/dev/video0"', '"clip.mp4"').replace(
            "(x, y, direction, level), ...", "(1, 2, 3, 4)"
        )
        assert not ELSEWHERE.search(code)
        exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("page", LINES)
def test_every_command_line_has_real_options(page):
    for line in LINES[page]:
        name, *arguments = arguments_of(line)
        assert name in COMMANDS, line
        parser = Parser(prog=f"rankeye {name}")
        import_module(f"rankeye_tools.commands.{name}").configure(parser)
        if is_synopsis(line):
            options = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
            assert set(options.findall(line.rpartition("rankeye")[2])) <= set(
                options.findall(parser.format_help())
            )
        else:
            parser.parse_args(arguments)


@pytest.mark.parametrize("page", LINES)
def test_command_lines_run(here, cli, program, page):
    for line in LINES[page]:
        if not can_run(line):
            continue
        if line.startswith("ffmpeg"):
            program("ffmpeg")
            command = line.replace("| rankeye", f"| {shlex.quote(sys.executable)} -m rankeye_tools")
            assert b"beard" in subprocess.check_output(command, shell=True, stdin=subprocess.DEVNULL)
        else:
            status, _, err = cli(*arguments_of(line))
            assert status == 0, (line, err)
