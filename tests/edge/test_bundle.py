import random
import struct
import zlib

import msgpack
import pytest

from rankeye import BundleError, bundle
from rankeye.bundle import Section

FIELDS = {"size": 3, "names": ["Zoë", "李"], "part": {"data": bytes(range(16))}, "list": [{"n": 1}, {"n": 9}]}


def wrapped(body, version=bundle.VERSION):
    return msgpack.packb(["rankeye", version, zlib.crc32(body), body])


def test_a_bundle_reads_back(tmp_path):
    (tmp_path / "a.rkb").write_bytes(bundle.encode(FIELDS))
    top = bundle.read(tmp_path / "a.rkb")
    assert top.fields == FIELDS
    assert top.integer("size", 3, 3) == 3
    assert top.texts("names") == ["Zoë", "李"]
    assert [child.integer("n", 0, 9) for child in top.children("list", 2)] == [1, 9]
    assert top.has("part")
    assert not top.has("detector")


@pytest.mark.parametrize(
    ("reader", "code", "values"),
    [
        ("u8s", "B", [0, 255]),
        ("i8s", "b", [-128, 127]),
        ("i16s", "h", [-(2**15), 258]),
        ("i32s", "i", [-(2**31), 2**31 - 2]),
        ("i64s", "q", [-(2**63), 2**63 - 2]),
    ],
)
def test_numbers_are_little_endian_and_counted(reader, code, values):
    read = getattr(Section({"data": struct.pack(f"<2{code}", *values)}, "a.rkb"), reader)
    assert list(read("data", 2)) == values
    for count in 1, 3:
        with pytest.raises(BundleError, match=r"a\.rkb: data has \d+ bytes"):
            read("data", count)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda top: top.integer("size", 0, 2), "size is 3, outside 0 to 2"),
        (lambda top: top.integer("flag", 0, 1), "flag is missing, or is not of type int"),
        (lambda top: top.choice("kind", ("face", "object")), "kind is 'cat', not face or object"),
        (lambda top: top.texts("list"), "list must hold only text"),
        (lambda top: top.children("names", 2), "names must hold only maps"),
        (lambda top: top.children("list", 1), "list has 2 entries, and the limit is 1"),
        (lambda top: top.children("list", 2)[1].integer("n", 0, 5), "list 1: n is 9, outside 0 to 5"),
        (lambda top: top.child("part").child("gone"), "part: gone is missing, or is not of type dict"),
    ],
)
def test_errors_name_the_file_the_part_and_the_cause(read, message):
    with pytest.raises(BundleError) as caught:
        read(Section(FIELDS | {"flag": True, "kind": "cat"}, "a.rkb"))
    assert str(caught.value) == f"a.rkb: {message}"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n....", "not a rankeye bundle"),
        (bundle.encode(FIELDS) + b"\0", "damaged"),
        (wrapped(b"\x80", bundle.VERSION + 1), "upgrade"),
        (wrapped(msgpack.packb([1])), "not a map"),
        (wrapped(b"\xdd\xff\xff\xff\xff"), "damaged"),  # an array that claims four billion items
        (wrapped(b"\x91" * 5000), "damaged"),  # arrays nested without end
        (wrapped(b"\x81\xa1\xff\x00"), "damaged"),  # a key that is not UTF-8
    ],
    ids=range(8),
)
def test_unsound_files_are_refused(tmp_path, data, cause):
    (tmp_path / "a.rkb").write_bytes(data)
    with pytest.raises(BundleError, match=rf"a\.rkb: .*{cause}"):
        bundle.read(tmp_path / "a.rkb")


def test_every_cut_and_every_flipped_bit_is_noticed():
    data = bundle.encode(FIELDS)
    for place in range(len(data)):
        flipped = [data[:place] + bytes([data[place] ^ 1 << bit]) + data[place + 1 :] for bit in range(8)]
        if place == len(bundle.MAGIC):  # the version is outside the checksum, and all known ones read alike
            flipped = [other for other in flipped if not 1 <= other[place] <= bundle.VERSION]
        for damaged in data[:place], *flipped:
            with pytest.raises(BundleError):
                bundle.decode(damaged, "a.rkb")


def test_a_random_body_raises_nothing_but_bundle_error():
    rng = random.Random(0)
    refused = 0
    for _ in range(3000):
        body = bytearray(msgpack.packb(FIELDS))
        body[rng.randrange(len(body))] = rng.randrange(256)
        try:
            bundle.decode(wrapped(bytes(body)), "a.rkb")
        except BundleError:
            refused += 1
    assert refused > 500


def test_a_small_file_cannot_ask_for_much_memory():
    body = b"\xdc\x01\x00" + (b"\xdc\xff\xff" + b"\x80" * 65535) * 256
    with pytest.raises(BundleError, match="more than 2,097,152 items"):
        bundle.decode(wrapped(body), "a.rkb")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "a.rkb", "wb") as file:
        file.write(bundle.MAGIC)
        file.truncate(bundle.MAX_BYTES + 1)
    with pytest.raises(BundleError, match="limit of 128 MiB"):
        bundle.read(tmp_path / "a.rkb")


@pytest.mark.parametrize(
    ("fields", "version"),
    [
        (FIELDS, 1),
        ({"detector": {"row_gap": 1, "coarse": False}}, 1),
        ({"detector": {"row_gap": None, "not_coarse": True}, "names": ["coarse"]}, 1),
        ({"detector": {"row_gap": 2}}, 2),
        ({"describer": {"patches": [{"coarse": False}, {"coarse": True}]}}, 2),
    ],
)
def test_the_lowest_format_that_holds_the_content_is_written(fields, version):
    assert bundle.decode(bundle.encode(fields), "a.rkb").version == version
