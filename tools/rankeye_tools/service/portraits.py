"""The picture of one visit, in the form that `add` takes for the bundle at hand."""

from rankeye import Recognizer
from rankeye_sensor import Frame
from rankeye_tools.service.visits import View


def portrait(model: Recognizer, view: View, earlier: Frame | None) -> Frame:
    """`earlier` is the frame before the view's, as a fast part is told of only once it has gone."""
    for frame in filter(None, (view.frame, earlier)):
        if (pixels := model.portrait(frame.pixels, view.box, view.alone)) is not None:
            height, width = pixels.shape or ()
            return Frame(pixels, frame.origin, (width, height), frame.time)
    return view.frame
