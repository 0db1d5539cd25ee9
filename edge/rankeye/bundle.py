"""The bundle's container: one msgpack file with a version and a checksum (docs/bundle.md).

Each part of the runtime reads its own `Section`, through accessors that state the range that they
accept. A file that loads is therefore a file that runs.
"""

import os
import sys
import zlib
from array import array
from typing import Any, Final

import msgpack
from librt.vecs import vec
from mypy_extensions import i8, i16, i32, i64, u8

MAGIC: Final = b"\x94\xa7rankeye"  # msgpack for an array of four whose first item is "rankeye"
VERSION: Final = (
    3  # the newest format; the older ones lack some optional fields, and are read in the same way
)
MAX_BYTES: Final = 128 << 20
MAX_ITEMS: Final = 1 << 16  # in one msgpack array; numbers in bulk travel as binary
MAX_TOTAL: Final = 1 << 21  # in all arrays and maps, as one byte of the file can take 64 in memory

# Fields that an older runtime would ignore or refuse. Each row gives the end of the field's path, the format
# that brought it, and the values that older runtimes handle rightly. Lists add nothing to a path.
NEWER_FIELDS: Final[list[tuple[str, int, list[Any]]]] = [
    ("row_gap", 2, [1]),
    ("coarse", 2, [False]),
    ("windows", 3, []),
    ("fills", 3, []),
    ("thresholds", 3, []),
    ("finest", 3, []),
    ("denoise", 3, [False]),
    ("detector.screen", 3, []),
    ("aligner.sure", 3, [0]),
    ("stages.hidden", 3, [[]]),
    ("no_names", 3, []),
    ("describer.layers", 3, []),
    ("empty.outlines", 3, [False]),
    ("objects.turns", 3, []),
]

FilePath = str | os.PathLike[str]


class BundleError(ValueError):
    """The file is not a sound bundle."""


class Section:
    """One map of a bundle. `where` names it in errors, such as "office.rkb: detector"."""

    def __init__(self, fields: dict[str, Any], where: str, version: int = VERSION) -> None:
        self.fields = fields
        self.where = where
        self.version = version  # the format of the file that it came from

    def error(self, problem: str) -> BundleError:
        return BundleError(f"{self.where}: {problem}")

    def require(self, condition: bool, problem: str) -> None:
        if not condition:
            raise self.error(problem)

    def has(self, key: str) -> bool:
        return self.fields.get(key) is not None

    def value(self, key: str, kind: type) -> Any:
        value = self.fields.get(key)
        if type(value) is not kind:
            raise self.error(f"{key} is missing, or is not of type {kind.__name__}")
        return value

    def integer(self, key: str, low: int, high: int) -> int:
        value: int = self.value(key, int)
        if not low <= value <= high:
            raise self.error(f"{key} is {value}, outside {low} to {high}")
        return value

    def choice(self, key: str, allowed: tuple[str, ...]) -> str:
        value: str = self.value(key, str)
        if value not in allowed:
            raise self.error(f"{key} is {value[:40]!r}, not {' or '.join(allowed)}")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.value(key, list)
        self.require(all(type(value) is str for value in values), f"{key} must hold only text")
        return list(values)

    def child(self, key: str) -> "Section":
        return Section(self.value(key, dict), f"{self.where}: {key}", self.version)

    def children(self, key: str, most: int) -> list["Section"]:
        values = self.value(key, list)
        self.require(len(values) <= most, f"{key} has {len(values)} entries, and the limit is {most}")
        self.require(all(type(value) is dict for value in values), f"{key} must hold only maps")
        return [Section(value, f"{self.where}: {key} {n}", self.version) for n, value in enumerate(values)]

    def numbers(self, key: str, code: str, count: int) -> "array[Any]":
        """Exactly `count` little-endian numbers of the `array` type `code`."""
        data: bytes = self.value(key, bytes)
        numbers = array(code)
        if len(data) != count * numbers.itemsize:
            raise self.error(f"{key} has {len(data)} bytes, not {count * numbers.itemsize}")
        numbers.frombytes(data)
        if sys.byteorder == "big":
            numbers.byteswap()
        return numbers

    def u8s(self, key: str, count: int) -> vec[u8]:
        return vec[u8](self.numbers(key, "B", count))

    def i8s(self, key: str, count: int) -> vec[i8]:
        return vec[i8](self.numbers(key, "b", count))

    def i16s(self, key: str, count: int) -> vec[i16]:
        return vec[i16](self.numbers(key, "h", count))

    def i32s(self, key: str, count: int) -> vec[i32]:
        return vec[i32](self.numbers(key, "i", count))

    def i64s(self, key: str, count: int) -> vec[i64]:
        return vec[i64](self.numbers(key, "q", count))


def encode(fields: dict[str, Any]) -> bytes:
    """A bundle's bytes, in the lowest format that holds these fields, so that older boards can run it."""
    body = msgpack.packb(fields)
    return bytes(msgpack.packb(["rankeye", _lowest_version(fields, ""), zlib.crc32(body), body]))


def _lowest_version(value: Any, path: str) -> int:
    version = 1
    for ending, since, harmless in NEWER_FIELDS:
        if value is not None and path.endswith("." + ending) and value not in harmless:
            version = max(version, since)
    if isinstance(value, dict):
        return max([version] + [_lowest_version(part, f"{path}.{key}") for key, part in value.items()])
    if isinstance(value, (list, tuple)):
        return max([version] + [_lowest_version(part, path) for part in value if isinstance(part, dict)])
    return version


def decode(data: bytes, name: str) -> Section:
    """The top section of a bundle's bytes. `name` stands for them in errors."""
    if not data.startswith(MAGIC):
        raise BundleError(f"{name}: not a rankeye bundle" if data else f"{name}: the file is empty")
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    _, version, checksum, body = _unpack(data, name)
    if type(version) is not int or type(body) is not bytes or checksum != zlib.crc32(body):
        raise BundleError(f"{name}: damaged: the checksum does not match")
    if not 1 <= version <= VERSION:
        raise BundleError(
            f"{name}: format version {version}, but this rankeye reads 1 to {VERSION}; upgrade it"
        )
    fields = _unpack(body, name)
    if type(fields) is not dict:
        raise BundleError(f"{name}: damaged: the body is not a map")
    return Section(fields, name, version)


def _too_large(name: str) -> BundleError:
    return BundleError(f"{name}: larger than a bundle's limit of {MAX_BYTES >> 20} MiB")


def _unpack(data: bytes, name: str) -> Any:
    total = 0

    def counted(items: Any) -> Any:
        nonlocal total
        total += len(items) + 1
        if total > MAX_TOTAL:
            raise ValueError(f"more than {MAX_TOTAL:,} items")
        return items

    try:
        return msgpack.unpackb(
            data,
            max_array_len=MAX_ITEMS,
            max_map_len=MAX_ITEMS,
            max_ext_len=0,
            list_hook=counted,
            object_hook=counted,
        )
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise BundleError(f"{name}: damaged or cut short ({str(error) or type(error).__name__})") from None


def read(path: FilePath) -> Section:
    """The top section of the bundle at `path`. A file that cannot be opened raises OSError."""
    with open(path, "rb") as file:
        data = file.read(len(MAGIC))
        if data == MAGIC:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:  # a board may not have the memory to find out
                raise _too_large(os.fspath(path))
            data += file.read(MAX_BYTES)
    return decode(data, os.fspath(path))
