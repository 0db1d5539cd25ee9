import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from rankeye_sensor import SourceError
from rankeye_tools.media import FileSource, NotMediaError

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# No turn or mirror maps this onto itself.
UPRIGHT = np.kron(np.array([[10, 60, 110], [160, 210, 250]], np.uint8), np.ones((32, 32), np.uint8))
# What a camera stores under each EXIF orientation, from the standard's table.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: UPRIGHT.T[::-1],
    7: UPRIGHT.T[::-1, ::-1],
    8: UPRIGHT.T[:, ::-1],
}


def load(path, **limits):
    [frame] = FileSource(path, **limits)
    return frame


def distance(frame, expected):
    pixels = np.asarray(frame.pixels)
    assert pixels.shape == expected.shape
    return np.abs(pixels - expected.astype(float)).mean()


def save_oriented(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).convert("RGB").save(path, exif=exif.tobytes())


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, suffix, orientation):
    save_oriented(tmp_path / f"a.{suffix}", orientation)
    frame = load(tmp_path / f"a.{suffix}")
    assert frame.size == (96, 64)
    assert distance(frame, UPRIGHT) < 2
    assert (
        np.abs(np.frombuffer(frame.colour(), np.uint8).reshape(64, 96, 3)[..., 1] - 1.0 * UPRIGHT).mean() < 2
    )


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_boxes_in_a_reduced_picture_refer_to_the_upright_original(tmp_path, suffix, orientation):
    save_oriented(tmp_path / f"a.{suffix}", orientation)
    frame = load(tmp_path / f"a.{suffix}", max_pixels=400)
    assert distance(frame, UPRIGHT[::4, ::4]) < 3
    assert len(frame.colour()) == 3 * frame.pixels.nbytes
    assert frame.in_original((8, 0, 8, 16)) == (32, 0, 32, 64)


def test_a_50_megapixel_photo_is_reduced_to_what_the_runtime_takes(tmp_path):
    Image.new("L", (8160, 6120), 90).save(tmp_path / "big.jpg")
    frame = load(tmp_path / "big.jpg")
    assert (frame.size, frame.pixels.shape) == ((8160, 6120), (3060, 4080))


@pytest.mark.parametrize("suffix", ["png", "pgm", "tif"])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_deep_samples_are_scaled(tmp_path, suffix, white):
    Image.fromarray(np.round(UPRIGHT * (white / 255)).astype(np.uint16)).save(tmp_path / f"a.{suffix}")
    assert distance(load(tmp_path / f"a.{suffix}"), UPRIGHT) == 0


def test_float_samples_are_scaled(tmp_path):
    Image.fromarray(UPRIGHT / np.float32(255)).save(tmp_path / "a.tif")
    assert distance(load(tmp_path / "a.tif"), UPRIGHT) == 0


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tif"),
        ("P", "a.png"),
        ("P", "a.gif"),
        ("LA", "a.png"),
        ("RGBA", "a.webp"),
        ("LAB", "a.tif"),
    ],
)
def test_colour_modes_give_the_same_grey(tmp_path, mode, name):
    picture = Image.fromarray(UPRIGHT).convert("RGB").convert(mode, palette=Image.Palette.ADAPTIVE)
    picture.save(tmp_path / name)
    assert distance(load(tmp_path / name), UPRIGHT) < 2


def test_what_is_transparent_is_not_seen(tmp_path):
    alpha = np.where(UPRIGHT < 100, 0, 255).astype(np.uint8)
    Image.fromarray(np.dstack([UPRIGHT, alpha])).save(tmp_path / "a.png")
    assert distance(load(tmp_path / "a.png"), np.where(alpha, UPRIGHT, 255)) == 0


@pytest.mark.parametrize("name", ["A.JPG", "photo", "really-a-png.jpg", "Dzuriš 李.mp4", "a:b%d.png"])
def test_the_name_does_not_matter(tmp_path, name):
    Image.fromarray(UPRIGHT).save(tmp_path / name, "PNG")
    assert distance(load(tmp_path / name), UPRIGHT) == 0


def test_a_webcam_jpeg_without_huffman_tables_is_read(tmp_path):
    Image.fromarray(UPRIGHT).convert("RGB").save(tmp_path / "a.jpg")
    data = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :])
    assert distance(load(tmp_path / "a.jpg"), UPRIGHT) < 2


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0", b"Exif\0\0II*\0\x08\0\0\0\xff\xff"])
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_broken_exif_does_not_lose_the_picture(tmp_path, name, exif):
    Image.fromarray(UPRIGHT).save(tmp_path / name, exif=exif)
    assert distance(load(tmp_path / name), UPRIGHT) < 2


def test_a_phones_second_picture_is_no_frame(tmp_path):
    picture = Image.fromarray(UPRIGHT)
    picture.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[picture.reduce(2)])
    assert load(tmp_path / "a.jpg").time is None


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_an_animation_is_a_clip(tmp_path, suffix):
    first, *rest = (Image.new("L", (16, 8), grey) for grey in (0, 100, 200))
    first.save(
        tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=[50, 250, 50], lossless=True
    )
    frames = list(FileSource(tmp_path / f"a.{suffix}"))
    assert [(frame.time, frame.pixels[0, 0]) for frame in frames] == [(0, 0), (0.05, 100), (0.3, 200)]


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 16000, 16000) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(SourceError, match=r"a\.png: larger than the limit of 250 megapixels"):
        load(tmp_path / "a.png")


@pytest.mark.parametrize(("kept", "cause"), [(0, "empty"), (0.02, "damaged"), (0.9, "cut short")])
def test_a_cut_picture_is_named_with_the_cause(tmp_path, kept, cause):
    Image.fromarray(UPRIGHT).save(tmp_path / "a.jpg")
    data = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(data[: int(kept * len(data))])
    with pytest.raises(SourceError, match=rf"a\.jpg: .*{cause}") as raised:
        load(tmp_path / "a.jpg")
    assert not isinstance(raised.value, NotMediaError)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "GIF", "BMP", "PPM"])
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(place=st.integers(0, 200), value=st.integers(0, 255))
def test_a_mutated_picture_gives_frames_or_a_source_error(tmp_path_factory, kind, place, value):
    encoded = io.BytesIO()
    Image.fromarray(UPRIGHT).save(encoded, kind)
    data = bytearray(encoded.getvalue())
    data[place % len(data)] = value
    path = tmp_path_factory.getbasetemp() / "mutated"
    path.write_bytes(data)
    try:
        assert all(frame.pixels.ndim == 2 for frame in FileSource(path))
    except SourceError as error:
        assert str(error).startswith(f"{path}: ")


def test_every_sample_format_is_read(shared):
    paths = [path for path in (shared / "formats").glob("*/*") if path.name != "LICENSE"]
    frames = {path.name: load(path) for path in paths}
    assert len(frames) >= 180
    hopper = np.asarray(frames["hopper.png"].pixels)
    for name, frame in frames.items():
        assert frame.pixels.shape == frame.size[::-1], name
        if name.startswith("hopper") and "1bit" not in name:
            assert distance(frame, hopper) < 5, name
        if name.startswith("basi"):  # interlaced twins
            assert frame.pixels == frames[name.replace("basi", "basn")].pixels, name
    assert len(set(frames["basn0g16.png"].pixels.tobytes())) > 200
