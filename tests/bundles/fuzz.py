"""test_mutated.py's check, guided by the compiled runtime's coverage. `make fuzz` builds and starts it.

    make fuzz ARGS=-max_total_time=3600      # goes on from build/fuzz/corpus
    make fuzz ARGS=build/fuzz/crash-1a2b     # repeats a finding

An input is a kept bundle's kind and a list of edits to its fields, so it stays small where a bundle is not.
"""

import random
import re
import sys
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import atheris
import msgpack
from test_mutated import KINDS, changed, check, holder, original, reader_of, somewhere

from rankeye import BundleError, bundle

CORPUS = Path("build/fuzz/corpus")
MAX_EDITS = 12
SMALL = 200  # bytes of a value that libFuzzer may change in its own ways
MAX_RESIZES, MAX_RESIZED = 8, 1 << 20
WRONG_SIZE = re.compile(r"[^:]*: (.*) has \d+ bytes, not (\d+)")


def parsed(data):
    """The kind and the edits. libFuzzer also tries inputs of its own, such as the empty one."""
    with suppress(ValueError, TypeError):
        kind, edits = msgpack.unpackb(data)
        if kind in KINDS:
            return kind, edits
    return KINDS[0], []


def edited(kind, edits):
    """An edit is a path, and either the seed of a change or None and the new value."""
    fields = deepcopy(original(kind))
    for path, seed, value in edits:
        with suppress(LookupError, TypeError):  # an earlier edit took the path away
            part, key = holder(fields, path), path[-1]
            part[key] = deepcopy(value) if seed is None else changed(part[key], random.Random(seed))
    return fields


def mutate(data, max_size, seed):
    rng, (kind, edits) = random.Random(seed), parsed(data)
    if not rng.randrange(8):  # or the kinds that run fastest would crowd out the rest
        kind, edits = rng.choice(KINDS), []
    if edits and (len(edits) == MAX_EDITS or not rng.randrange(4)):
        del edits[rng.randrange(len(edits))]
    fields = edited(kind, edits)
    path = somewhere(fields, rng)
    edit, packed = [path, seed, None], msgpack.packb(holder(fields, path)[path[-1]])
    if len(packed) < SMALL and rng.randrange(2):
        with suppress(ValueError, TypeError, msgpack.UnpackException):
            edit = [path, None, msgpack.unpackb(atheris.Mutate(packed, SMALL), max_ext_len=0)]
    result = msgpack.packb([kind, [*edits, edit]])
    return result if len(result) <= max_size else data


def cross(data, other, max_size, seed):
    (kind, edits), (_, more) = parsed(data), parsed(other)
    result = msgpack.packb([kind, (edits + more)[:MAX_EDITS]])
    return result if len(result) <= max_size else data


def attempt(data):
    """A changed count would only ever be refused, so arrays are cut or repeated to the size asked for."""
    kind, edits = parsed(data)
    fields = edited(kind, edits)
    for _ in range(MAX_RESIZES):
        try:
            model = reader_of(kind)(bundle.decode(bundle.encode(fields), kind))
        except BundleError as error:
            wrong = WRONG_SIZE.fullmatch(str(error))
            if not wrong or (size := int(wrong[2])) > MAX_RESIZED:
                return
            path = [int(key) if key.isdigit() else key for key in re.split(":? ", wrong[1])]
            part, key = holder(fields, path), path[-1]
            old = part[key] or b"\0"
            part[key] = (old * (size // len(old) + 1))[:size]
        else:
            check(model, kind)
            return


if __name__ == "__main__":
    CORPUS.mkdir(parents=True, exist_ok=True)
    for kind in KINDS:
        (CORPUS / kind).write_bytes(msgpack.packb([kind, []]))
    inputs = [] if any(not argument.startswith("-") for argument in sys.argv[1:]) else [str(CORPUS)]
    options = ["-timeout=60", "-max_len=4096", "-entropic_scale_per_exec_time=1"]
    arguments = [sys.argv[0], *options, *sys.argv[1:], *inputs]
    atheris.Setup(arguments, attempt, custom_mutator=mutate, custom_crossover=cross)
    atheris.Fuzz()
