"""The `rankeye` command: finds the subcommand, and turns whatever goes wrong into one line.

A board must answer within 60 ms of starting, so only the chosen subcommand's module is imported.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, NoReturn, TextIO

from rankeye_tools.terminal import complain, describe

# Each is a module of rankeye_tools.commands: its name, the extra that it always needs, and its summary.
COMMANDS = {
    "demo": ("train", "see the whole pipeline at work on drawn people; needs no camera or photos"),
    "train": ("train", "learn people or objects from a folder of photos or clips, and write a bundle"),
    "run": ("", "say who is in a picture, a video, a folder or a camera's view"),
    "capture": ("", "save varied, sharp frames of someone, to train on"),
    "add": ("enrol", "teach a bundle a person, object or class, or more of one"),
    "remove": ("enrol", "take a person, object or class out of a bundle, or some of their views"),
    "rename": ("enrol", "give a person or object in a bundle another name"),
    "refuse": ("enrol", "enrol a look-alike who must never get a name"),
    "set": ("enrol", "change a bundle's rate of false accepts"),
    "evaluate": ("train", "measure a bundle on labelled photos or logs, and write a report"),
    "fit": ("train", "learn from logs of sensor readings, and write a bundle"),
    "predict": ("", "answer for each row or window of a log, or of standard input"),
    "devices": ("", "list the cameras and sensors that are attached"),
    "record": ("", "save a sensor's stream, or make one from any source"),
    "bench": ("", "time each stage of a bundle here, and hold it to budgets"),
    "inspect": ("", "check a bundle, and tell what it holds"),
}
# The extras that a board's commands need only for some sources or options.
EXTRA_OF_MODULE = {"PIL": "media", "pillow_heif": "media", "av": "media", "paho": "mqtt", "scipy": "train"}
EXTRA_OF_MODULE |= {"bottle": "web", "waitress": "web", "sklearn": "train"}

# What a shell reports for a process that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141


class Parser(argparse.ArgumentParser):
    """argparse makes a formatter for each argument, and asking the terminal's width imports shutil: 3 ms."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, formatter_class=partial(argparse.HelpFormatter, width=80))

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see {self.prog} --help)")
        raise SystemExit(2)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name need not fit the terminal's encoding
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        try:
            return _dispatch(arguments)
        finally:
            _flush(sys.stdout)
    except SystemExit as request:  # argparse's way to return
        return int(request.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("RANKEYE_DEBUG"):
            raise
        complain(_explain(error, arguments[0] if arguments else ""))
        return 1
    finally:
        with suppress(OSError):
            _flush(sys.stderr)


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        return _overview(arguments)
    name = arguments[0]
    gc.disable()  # importing makes many objects and little garbage
    try:
        command = import_module(f"rankeye_tools.commands.{name}")
    finally:
        gc.enable()
    parser = Parser(prog=f"rankeye {name}", description=command.__doc__)
    command.configure(parser)
    return command.run(parser.parse_args(arguments[1:])) or 0


def _overview(arguments: Sequence[str]) -> int:
    parser = Parser(prog="rankeye", description="Tell who is in front of a camera, or that it is a stranger.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        listing.add_parser(name, help=summary)
    if parser.parse_args(arguments).version:
        from importlib.metadata import version

        print("rankeye", version("rankeye"))
    else:
        parser.print_help()
    return 0


def _replace_closed_streams() -> None:
    """Open the null device for a standard stream that is closed, or the next file would get its number."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _flush(stream: TextIO) -> None:
    try:
        stream.flush()
    except OSError:
        # Python would try again on its way out, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _explain(error: Exception, command: str) -> str:
    if isinstance(error, ModuleNotFoundError) and command in COMMANDS:
        module = (error.name or "").partition(".")[0]
        own = COMMANDS[command][0]
        extra = EXTRA_OF_MODULE.get(module, own)
        if extra := own if own == "train" and extra != "web" else extra:
            return f'this needs the {extra} extra ({module} is missing); run: pip install "rankeye[{extra}]"'
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError | ValueError):
        return describe(error)
    return f"internal error: {error!r}; set RANKEYE_DEBUG=1 to see where"
