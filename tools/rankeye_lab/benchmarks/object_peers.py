"""What users would choose to find their own objects: OpenCV's ORB, template matching and MOG2."""

import itertools
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from rankeye.locate.locator import Box, overlap
from rankeye_lab.benchmarks.datasets import Pixels
from rankeye_lab.benchmarks.peers import Match

Views = Mapping[str, Sequence[tuple[Pixels, Pixels]]]  # each view cut to its object, and the object's mask


class Orb:
    """The ratio test, then RANSAC for a similarity. A score is a count of inliers."""

    name = "ORB"

    def __init__(self, objects: Views) -> None:
        self.orb = cv2.ORB.create(1000, edgeThreshold=15, patchSize=15, fastThreshold=10)
        self.matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
        self.views = []
        for name, views in objects.items():
            for view, mask in views:
                padded = np.pad(view, 16), np.pad(mask, 16)
                points, codes = self.orb.detectAndCompute(*padded)
                self.views.append((name, view.shape, np.array([point.pt for point in points]) - 16, codes))

    def identify(self, frame: Pixels) -> list[Match]:
        points, codes = self.orb.detectAndCompute(frame, None)
        found = []
        for name, (height, width), places, theirs in self.views if len(points) > 1 else []:
            pairs = [a for a, b in self.matcher.knnMatch(theirs, codes, 2) if a.distance < 0.8 * b.distance]
            if len(pairs) >= 3:
                here = np.array([points[pair.trainIdx].pt for pair in pairs])
                move, inliers = cv2.estimateAffinePartial2D(places[[pair.queryIdx for pair in pairs]], here)
                if move is not None and 0.5 < (scale := np.hypot(*move[:, 0])) < 2:
                    x, y = move @ [width / 2, height / 2, 1] - scale * np.array([width, height]) / 2
                    box = round(x), round(y), round(scale * width), round(scale * height)
                    found.append(Match(box, name, float(inliers.sum()), name))
        return sorted(found, key=lambda match: -match.score)[:1]


class Templates:
    """Normalised correlation at five sizes, in the frame reduced four times.

    A template is the view's middle, which holds little surround: OpenCV's masks are several times slower.
    """

    name = "Template matching"
    REDUCTION = 4
    MIDDLE = 0.8

    def __init__(self, objects: Views) -> None:
        self.templates = []
        for name, views in objects.items():
            for view, _ in views:
                top, left = (round(side * (1 - self.MIDDLE) / 2) for side in view.shape)
                for scale in np.geomspace(0.75, 1.31, 5) / self.REDUCTION:
                    middle = view[top:-top, left:-left]
                    small = cv2.resize(middle, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                    self.templates.append((name, small))

    def identify(self, frame: Pixels) -> list[Match]:
        scale = 1 / self.REDUCTION
        small, found = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), []
        for name, template in self.templates:
            _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(small, template, cv2.TM_CCOEFF_NORMED))
            size = np.array(template.shape[::-1])
            x, y = np.rint(self.REDUCTION * (corner + size * (1 - 1 / self.MIDDLE) / 2)).astype(int).tolist()
            width, height = np.rint(self.REDUCTION * size / self.MIDDLE).astype(int).tolist()
            found.append(Match((x, y, width, height), name, score, name))
        return sorted(found, key=lambda match: -match.score)[:1]


class Mog2:
    """OpenCV's background subtractor at its defaults, without shadows, then contours joined by their overlap.

    It starts from the empty scene, and works on the halved frame. A track counts from its third frame.
    """

    def __init__(self, empty: Pixels, learning: bool) -> None:
        self.subtractor, self.rate = cv2.createBackgroundSubtractorMOG2(), 1 / 500 if learning else 0
        for _ in range(10):
            self.subtractor.apply(cv2.pyrDown(empty))
        self.last: list[tuple[int, int, Box]] = []  # each track's id, age and box
        self.ids = itertools.count(1)

    def boxes(self, frame: Pixels) -> list[Box]:
        mask = (self.subtractor.apply(cv2.pyrDown(frame), learningRate=self.rate) == 255).astype(np.uint8)
        opened = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        closed = cv2.morphologyEx(opened, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
        contours = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        large = [c for c in sorted(contours, key=cv2.contourArea, reverse=True) if cv2.contourArea(c) >= 100]
        return [(2 * x, 2 * y, 2 * width, 2 * height) for x, y, width, height in map(cv2.boundingRect, large)]

    def push(self, frame: Pixels) -> list[tuple[int, Box]]:
        waiting, self.last = self.last, []
        for box in self.boxes(frame):
            earlier = next((track for track in waiting if overlap(track[2], box)), None)
            waiting = [track for track in waiting if track is not earlier]
            self.last.append((earlier[0], earlier[1] + 1, box) if earlier else (next(self.ids), 1, box))
        return [(track, box) for track, age, box in self.last if age >= 3]
