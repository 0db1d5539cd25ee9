"""The picture of one visit, in the form that `add` takes for the bundle at hand."""

from rankeye import Recognizer
from rankeye.image.plane import Pyramid, plane_of
from rankeye.objects.cutter import Cutter, reduced
from rankeye.objects.silhouettes import light
from rankeye.objects.spot import overlap
from rankeye_sensor import Box, Frame, grey_pixels
from rankeye_tools.media.grey import around
from rankeye_tools.service.visits import View

FRINGE = 3  # cells of the empty scene that are kept around a part, for its faint edges


def portrait(model: Recognizer, view: View, earlier: Frame | None) -> Frame:
    """`earlier` is the frame before the view's."""
    if model.namer is None:
        return view.frame if view.alone else around(view.frame, view.box)
    cutter = model.namer.spotter.cutter
    if cutter is None:  # all of the picture will count as the object
        return around(view.frame, view.box, room=0)
    for frame in filter(None, (view.frame, earlier)):  # a fast stranger is told of only once it has gone
        pyramid = Pyramid(plane_of(frame.pixels))
        spots = cutter.spots(pyramid)
        if any(overlap(spot.box, view.box) for spot in spots):
            return frame if len(spots) == 1 else _alone(cutter, frame, pyramid, view.box)
    return view.frame


def _alone(cutter: Cutter, frame: Frame, pyramid: Pyramid, box: Box) -> Frame:
    """The empty scene in the frame's light, with only this box taken from the frame."""
    empty, wide, high = cutter.empty, frame.width, frame.height
    gain = int(light(reduced(pyramid, empty.width, empty.height), empty))
    scene = bytearray(memoryview(reduced(Pyramid(empty), wide, high).pixels))
    scene = scene.translate(bytes(min(level * gain >> 6, 255) for level in range(256)))
    (x, y, width, height), room = box, FRINGE * wide // int(empty.width)
    left, right, pixels = max(x - room, 0), min(x + width + room, wide), frame.pixels.tobytes()
    for start in range(max(y - room, 0) * wide, min(y + height + room, high) * wide, wide):
        scene[start + left : start + right] = pixels[start + left : start + right]
    return Frame(grey_pixels(bytes(scene), wide, high), frame.origin, (wide, high), frame.time)
