"""The one picture loader: any file that a camera or editor saves, to upright 8-bit grey frames."""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, cast

from PIL import ExifTags, Image, ImageSequence

from rankeye.image.plane import MAX_SIDE
from rankeye_sensor import Frame, SourceError, grey_pixels

MAX_PICTURE_PIXELS = 250_000_000  # the largest phone sensors have 200 million
# Not all that Pillow knows: it would hand PostScript to Ghostscript, and take MPEG video for a picture.
FORMATS = ["JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "JPEG2000"]
JPEGS = {"JPEG", "MPO"}  # Pillow calls a phone's JPEG with a second picture MPO
# The further frames of the other formats are previews, depth maps or pages.
ANIMATED_FORMATS = {"GIF", "PNG", "WEBP"}
# A picture of more than 8 bits does not say which level is white. We take the first of these that no sample
# exceeds: floats end at 1, and sensors put 10 or 12 bits in 16-bit files.
WHITE_LEVELS = (1, 255, 1023, 4095, 65535)
TURN_OF_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = {TURN_OF_ORIENTATION[orientation] for orientation in (5, 6, 7, 8)}

Image.MAX_IMAGE_PIXELS = MAX_PICTURE_PIXELS // 2  # Pillow refuses at twice its setting
# Its warnings are of sizes below that, and of odd metadata that does not touch the pixels.
warnings.filterwarnings("ignore", module=r"PIL\.")


def open_picture(file: BinaryIO, path: str) -> Image.Image | None:
    """The picture in `file`, not yet decoded, or None if it holds something else."""
    if picture := open_as(FORMATS, file, path):
        return picture
    from pillow_heif import register_heif_opener  # imported late, as it adds a quarter to the start-up

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return open_as(["HEIF"], file, path)


def camera_jpeg(data: bytes, origin: str, max_pixels: int) -> Frame:
    """One frame of an MJPEG camera. libjpeg-turbo supplies the Huffman tables that webcams leave out."""
    if picture := open_as(["JPEG"], io.BytesIO(data), origin):
        return next(frames(picture, origin, max_pixels))
    raise SourceError(f"{origin}: the frame is not a JPEG")


def open_as(formats: list[str], file: BinaryIO, path: str) -> Image.Image | None:
    """The picture in `file`, not yet decoded, or None if it is in none of Pillow's `formats`."""
    with _decoding(path):
        try:
            return Image.open(file, formats=formats)
        except (OSError, ValueError):  # it is unknown, or only begins like a picture
            return None


def frames(picture: Image.Image, path: str, max_pixels: int) -> Iterator[Frame]:
    """A picture's one frame, or each of an animation's."""
    with _decoding(path):
        if picture.format in ANIMATED_FORMATS and getattr(picture, "is_animated", False):
            time = 0.0
            for still in ImageSequence.Iterator(picture):
                yield _decode(still.copy(), path, max_pixels, time)
                time += (still.info.get("duration") or 100) / 1000  # as browsers play it
        else:
            yield _decode(picture, path, max_pixels, None)


def as_image(frame: Frame) -> Image.Image:
    """A frame for Pillow: RGB if its source has colour, and otherwise grey."""
    mode, data = ("RGB", frame.colour()) if frame.colour else ("L", frame.pixels.tobytes())
    return Image.frombytes(mode, (frame.width, frame.height), data)


def reduction(size: tuple[int, int], max_pixels: int) -> int:
    """The least power of two by which to divide each side, to get within `max_pixels` and MAX_SIDE."""
    factor, (width, height) = 1, size
    while (
        math.ceil(width / factor) * math.ceil(height / factor) > max_pixels or max(size) > factor * MAX_SIDE
    ):
        factor *= 2
    return factor


def turned(picture: Image.Image, turn: Image.Transpose | None) -> Image.Image:
    return picture if turn is None else picture.transpose(turn)


def _decode(picture: Image.Image, path: str, max_pixels: int, time: float | None) -> Frame:
    # A JPEG's grey alone takes less than half as long to decode, so its colour waits until it is asked for.
    jpeg = getattr(picture, "fp", None) if picture.format in JPEGS and picture.mode == "RGB" else None
    picture, turn, size = _load(picture, max_pixels, "L" if jpeg else None)
    colour = partial(_rgb, picture, turn)
    if jpeg:
        length = jpeg.tell()
        jpeg.seek(0)
        colour = partial(_jpeg_rgb, jpeg.read(length), path, max_pixels)
    grey = turned(picture if picture.mode == "L" else picture.convert("L"), turn)
    return Frame(grey_pixels(grey.tobytes(), *grey.size), path, size, time, colour)


def _load(
    picture: Image.Image, max_pixels: int, jpeg_mode: str | None
) -> tuple[Image.Image, Image.Transpose | None, tuple[int, int]]:
    """The reduced picture in mode L or RGB, the turn that it needs, and the upright original's size."""
    stored = picture.size
    if picture.format in JPEGS:
        factor = reduction(stored, max_pixels)
        picture.draft(jpeg_mode, (max(1, stored[0] // factor), max(1, stored[1] // factor)))
    drafted = picture.size != stored
    picture.load()  # TIFF and HEIF turn themselves upright, and then state no orientation
    width, height = stored if drafted else picture.size
    turn = _turn(picture)
    picture = _opaque_8_bit(picture)
    if (factor := reduction(picture.size, max_pixels)) > 1:
        picture = picture.reduce(factor)
    return picture, turn, (height, width) if turn in SIDEWAYS else (width, height)


def _jpeg_rgb(data: bytes, path: str, max_pixels: int) -> bytes:
    with _decoding(path):
        picture, turn, _ = _load(Image.open(io.BytesIO(data), formats=["JPEG"]), max_pixels, None)
    return _rgb(picture, turn)


def _rgb(picture: Image.Image, turn: Image.Transpose | None) -> bytes:
    return turned(picture.convert("RGB"), turn).tobytes()


def _turn(picture: Image.Image) -> Image.Transpose | None:
    try:
        return TURN_OF_ORIENTATION.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # with broken EXIF, viewers show it as it is stored
        return None


def _opaque_8_bit(picture: Image.Image) -> Image.Image:
    """Mode L or RGB. Transparent parts show white, as on a page."""
    if picture.mode[0] in "IF":
        deep = picture.convert("F")
        brightest = cast(float, deep.getextrema()[1])
        white = next((level for level in WHITE_LEVELS if brightest <= level), brightest)
        return deep.point(lambda value: value * (255 / white) + 0.5).convert("L")
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        page = Image.new("RGB", picture.size, "white")
        page.paste(picture, mask=picture)
        return page
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


@contextmanager
def _decoding(path: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise SourceError(
            f"{path}: larger than the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels"
        ) from None
    except MemoryError:
        raise SourceError(f"{path}: not enough memory to decode it") from None
    except Exception as error:  # decoders report damage with many types
        raise SourceError(f"{path}: the picture is damaged or cut short ({str(error).strip()})") from error
