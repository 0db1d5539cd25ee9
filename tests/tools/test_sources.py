import os
import unicodedata
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from rankeye_sensor import SourceError
from rankeye_tools.media import FileSource, NotMediaError, list_files, list_people, open_source

# Its rows are not a multiple of any alignment, so a decoder pads them.
PICTURE = np.kron(np.array([[0, 60, 110], [160, 210, 255]], np.uint8), np.ones((22, 22), np.uint8))


def write_clip(path, pixels=PICTURE, codec="h264", rotation=0, aspect=1, title=""):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=10)
        container.metadata["title"] = stream.metadata["title"] = title
        stream.cctx.height, stream.cctx.width = pixels.shape
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.cctx.sample_aspect_ratio = Fraction(aspect)
        stream.set_display_rotation(rotation)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")))
        container.mux(stream.encode())


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PICTURE).save(folder / name, "PNG")


def shows(frame, expected):
    return (
        frame.pixels.shape == expected.shape and np.abs(np.asarray(frame.pixels) - 1.0 * expected).mean() < 4
    )


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "h264"),
        ("a.mkv", "h264"),
        ("a.ts", "h264"),
        ("a.h264", "h264"),
        ("a.avi", "mpeg4"),
        ("a.mjpeg", "mjpeg"),
        ("a.y4m", "rawvideo"),
        ("a.webm", "libvpx"),
    ],
)
def test_a_video_gives_every_frame_at_full_range(tmp_path, name, codec):
    write_clip(tmp_path / name, codec=codec)
    frames = list(open_source(tmp_path / name))
    assert len(frames) == 5
    assert all(shows(frame, PICTURE) for frame in frames)
    times = [frame.time for frame in frames]
    assert times[0] == 0 and times == sorted(set(times))


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_phones_video_comes_out_upright(tmp_path, rotation):
    write_clip(tmp_path / "a.mov", np.rot90(PICTURE, -rotation // 90), rotation=rotation)
    frames = list(open_source((tmp_path / "a.mov").rename(tmp_path / "no extension")))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert shows(frames[0], PICTURE) and frames[0].size == (66, 44)
    assert len(frames[0].colour()) == 66 * 44 * 3


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_turns_grey_and_colour_clockwise(tmp_path, degrees):
    colour = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
    Image.fromarray(colour).save(tmp_path / "a.png")
    (plain,), (turned,) = open_source(tmp_path), open_source(tmp_path, rotate=degrees)
    assert np.array_equal(turned.pixels, np.rot90(plain.pixels, -degrees // 90))
    assert turned.colour() == np.rot90(colour, -degrees // 90).tobytes()
    assert turned.size == (turned.width, turned.height)


def test_wide_pixels_are_made_square_and_boxes_refer_to_the_stored_ones(tmp_path):
    write_clip(tmp_path / "a.mp4", aspect=2)
    frame = next(iter(open_source(tmp_path / "a.mp4")))
    assert shows(frame, PICTURE.repeat(2, axis=1))
    assert frame.in_original((44, 0, 22, 22)) == (22, 0, 11, 22)


def test_a_large_video_is_reduced(tmp_path):
    write_clip(tmp_path / "a.mp4")
    frame = next(iter(open_source(tmp_path / "a.mp4", max_pixels=1000)))
    assert shows(frame, PICTURE[::2, ::2]) and frame.size == (66, 44)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.avi"])
def test_a_clip_with_latin_1_tags_opens(tmp_path, name):
    write_clip(tmp_path / name, codec="mpeg4", title="cafX")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"cafX", b"caf\xe9"))
    assert len(list(open_source(tmp_path / name))) == 5


def test_a_cut_video_is_named(tmp_path):
    write_clip(tmp_path / "a.mp4")
    os.truncate(tmp_path / "a.mp4", 600)
    with pytest.raises(SourceError, match=r"a\.mp4: damaged"):
        list(open_source(tmp_path / "a.mp4"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "a note\n" * 500),
        ("list.ffconcat", "ffconcat version 1.0\nfile a.mp4\n"),
        ("a.txt", "P1 was late\n"),
        ("b.txt", "BMW parked outside all day long\n"),
    ],
)
def test_text_is_not_media(tmp_path, name, text):
    write_clip(tmp_path / "a.mp4")
    (tmp_path / name).write_text(text)
    with pytest.raises(NotMediaError, match=name):
        list(open_source(tmp_path / name))


def test_a_folder_is_read_in_natural_order_without_clutter(tmp_path):
    wanted = ["1.png", "2.png", "10.png", "a/x9.png", "a/x10.png", "B.png", "c.png"]
    touch(tmp_path, *wanted[::-1], ".DS_Store", "._1.png", "Thumbs.db", ".git/a.png", "__MACOSX/a.png")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert [frame.origin for frame in open_source(tmp_path)] == [str(tmp_path / name) for name in wanted]


def test_a_bad_file_in_a_folder_is_reported_and_the_rest_are_read(tmp_path):
    touch(tmp_path, "1.png", "4.png")
    (tmp_path / "2.png").write_text("not a picture")
    (tmp_path / "3.png").symlink_to("gone")
    errors = []
    assert len(list(open_source(tmp_path, errors.append))) == 2
    assert [str(error).partition(": ")[0] for error in errors] == list_files(tmp_path)[1:3]
    with pytest.raises(SourceError, match=r"2\.png"):
        list(open_source(tmp_path))


def test_an_empty_folder_and_a_missing_file_are_errors(tmp_path):
    with pytest.raises(SourceError, match="holds no readable picture"):
        list(open_source(tmp_path))
    with pytest.raises(SourceError, match=r"gone\.jpg: No such file"):
        list(open_source(tmp_path / "gone.jpg"))


def test_a_pipe_is_not_read_as_a_file():
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), pytest.raises(SourceError, match="a pipe or device"):
        list(FileSource(f"/dev/fd/{reader}"))


def test_people_are_named_in_composed_form(tmp_path):
    decomposed = unicodedata.normalize("NFD", "Zoë")
    touch(tmp_path, f"{decomposed}/1.png", "Zoë/2.png", "Al/trip/1.png", "loose.png", ".thumbnails/1.png")
    (tmp_path / "Nobody").mkdir()
    said = []
    people = list_people(tmp_path, said.append)
    assert {name: len(files) for name, files in people.items()} == {"Al": 1, "Nobody": 0, "Zoë": 2}
    assert said == [f"{tmp_path / 'loose.png'}: not used: it is in no name's folder"]


def test_photos_without_folders_are_explained(tmp_path):
    touch(tmp_path, "1.png")
    with pytest.raises(SourceError, match="give each person or object a folder"):
        list_people(tmp_path)


def test_the_sample_clips_are_read(shared):
    sources = [shared / "video" / name for name in ("carphone.mp4", "signing.mkv", "david")]
    assert [sum(1 for _ in open_source(source)) for source in sources] == [120, 109, 462]
