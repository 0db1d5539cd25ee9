"""Drawing the answers on a frame."""

from collections.abc import Iterable

from PIL import Image, ImageDraw, ImageFont

from rankeye import Sighting
from rankeye_sensor import Frame
from rankeye_tools.answers import sighting_text
from rankeye_tools.media.pictures import as_image

# Blue and orange stay apart for colour-blind viewers.
KNOWN_COLOUR = (70, 180, 255)
STRANGER_COLOUR = (255, 150, 30)
SMALLEST = 320  # pixels on the longer side; a smaller frame is enlarged, or its labels would hide it


def annotate(frame: Frame, sightings: Iterable[Sighting], caption: str = "") -> Image.Image:
    """The frame in RGB, with a labelled box round each sighting and `caption` along the bottom."""
    zoom = -(-SMALLEST // max(frame.width, frame.height))
    size = zoom * frame.width, zoom * frame.height
    picture = as_image(frame).convert("RGB").resize(size, Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(picture)
    text_size = max(12, min(size) // 30)
    font = ImageFont.load_default(text_size)
    line, margin = text_size * 4 // 3, text_size // 6

    def label(text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
        width = int(draw.textlength(text, font)) + 2 * margin
        x, y = max(0, min(x, picture.width - width)), max(0, y)
        draw.rectangle((x, y, x + width, y + line), colour)
        draw.text((x + margin, y), text, "black", font)

    for sighting in sightings:
        x, y, width, height = (zoom * value for value in sighting.box)
        colour = STRANGER_COLOUR if sighting.name is None else KNOWN_COLOUR
        draw.rectangle((x, y, x + width - 1, y + height - 1), outline=colour, width=margin)
        label(sighting_text(sighting), x, y - line, colour)
    if caption:
        label(caption, 0, picture.height - line, (255, 255, 255))
    return picture
