"""From a fixed camera's frames of one object to its views."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from rankeye.extractor import Extractor
from rankeye.image.pose import ONE, crop, upright
from rankeye.locate.background import Blob
from rankeye.locate.locator import Detection
from rankeye.locate.outlines import BUSY
from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.policy import Enrolled, Frames, Note
from rankeye_models.objects.empty import subject
from rankeye_models.vision.arrays import array_of, picture_of, pyramid_of

View = TypeVar("View")

COPIES = 4  # of each view, in one row of a gallery
# Beside the view itself, three more places of the lattice (thesis 9.2), in pixels of the patch. Each
# comes with another exposure and some noise, and the half pixels soften its focus.
SHIFTS = (((2.5, 0.0), 0.7, 0.0), ((0.0, 2.5), 1.0, 1.5), ((-2.0, -2.0), 1.15, 0.0))
ROOM = 8  # pixels around the patch
NOTHING = "nothing in it differs from the empty scene"
ELSEWHERE = "its scene is not that of --empty; if the camera has moved, capture the scene and the parts again"
FEW_EDGES = 0.005  # of a scene's cells
SHOWN = 0.4  # the least share of a scene's edges that a view shows to within 45°; by chance it is a quarter
BUSY_CORNER = 0.15  # a share of edges that no part puts in three corners of a frame


def copies(extractor: Extractor, detection: Detection) -> Views:
    """One row of a gallery: the view, and then its shifted copies."""
    scale = int(extractor.describer.patches[0].scale)
    side = scale + 2 * ROOM
    picture = picture_of(crop(detection.picture, detection.pose, scale, side, side))
    noise = np.random.default_rng(0).standard_normal(picture.shape, np.float32)
    vectors = [extractor.vector(detection, detection.pose)]
    for (x, y), exposure, deviation in SHIFTS:
        varied = np.clip(picture * np.float32(exposure) + deviation * noise + 0.5, 0, 255).astype(np.uint8)
        pose = upright(round((side / 2 + x) * ONE), round((side / 2 + y) * ONE), scale * ONE)
        copy = Detection(pyramid_of(varied), pose, detection.box)
        copy.size_code = detection.size_code
        vectors.append(extractor.vector(copy, pose))
    return np.concatenate([array_of(vector) for vector in vectors]).astype(np.int8)


def by_copy(views: Views) -> Views:
    """Rows of a gallery, in the shape (views, copies, features)."""
    return views.reshape(len(views), COPIES, -1)


def by_file(frames: Frames, view_of: Callable[[Any], View], note: Note) -> dict[str, list[View]]:
    """Each file's views. `view_of` raises ValueError, and `note` hears why a file gave none."""
    found: dict[str, list[View]] = {}
    problems: dict[str, str] = {}
    for origin, frame in frames:
        try:
            view = view_of(frame)
        except ValueError as error:
            if origin not in problems or str(error) != NOTHING:  # any clip may start or end empty
                problems[origin] = str(error)
        else:
            found.setdefault(origin, []).append(view)
    for origin, problem in problems.items():
        if origin not in found:
            note(origin, f"not used: {problem}")
    return found


def _is_another_scene(detection: Detection) -> bool:
    """Whether the frame lacks the empty scene's edges or, if that has none, has others in its corners.

    All of such a frame differs, and it would be enrolled as one large part that the frame cuts.
    """
    assert isinstance(detection, Blob)
    planes = detection.subtractor.empty, detection.cells
    empty, seen = (np.array(np.gradient(picture_of(plane).astype(np.float32))) for plane in planes)
    steep, now = np.hypot(*empty), np.hypot(*seen)
    if (edges := 2 * steep >= BUSY).mean() > FEW_EDGES:
        return bool(np.mean(((empty * seen).sum(axis=0) > 0.7 * steep * now)[edges]) < SHOWN)
    high, wide = (side // 10 + 1 for side in now.shape)
    corners = now[:high, :wide], now[:high, -wide:], now[-high:, :wide], now[-high:, -wide:]
    return bool(sorted(np.mean(2 * corner >= BUSY) for corner in corners)[1] > BUSY_CORNER)


def fixed_views(extractor: Extractor, frames: Frames, note: Note) -> Enrolled:
    """Of a file that shows the part whole, the frames in which it comes or goes are passed over."""

    def view_of(frame: Any) -> tuple[bool, Views]:
        if not (detections := extractor.locator.locate(pyramid_of(frame), 1)):
            raise ValueError(NOTHING)
        if (detection := subject(detections)) is None:
            raise ValueError("it shows several parts; show one at a time, or take the empty scene again")
        if not detection.whole and _is_another_scene(detection):
            raise ValueError(ELSEWHERE)
        return detection.whole, copies(extractor, detection)

    rows, origins = [], []
    for origin, views in by_file(frames, view_of, note).items():
        kept = [row for whole, row in views if whole] or [row for _, row in views]
        rows += kept
        origins += [origin] * len(kept)
    return Enrolled(np.array(rows, np.int8).reshape(-1, COPIES * int(extractor.dimensions)), origins)
