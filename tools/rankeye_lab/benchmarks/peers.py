"""What users would choose instead: OpenCV's cascades with LBPH, and a small neural detector and embedder."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from rankeye_lab.benchmarks.datasets import People, Pixels
from rankeye_lab.benchmarks.systems import MIN_SIZE, Model
from rankeye_sensor import Box

CASCADES = Path("/usr/share/opencv4")  # Debian's opencv-data; OpenCV 5's wheels hold none

cv2.setNumThreads(1)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)


class Match(NamedTuple):
    box: Box
    nearest: str
    score: float
    name: str | None


class CascadeAndLbph:
    CROP = (100, 100)

    def __init__(self, name: str, cascade: Path) -> None:
        if not cascade.is_file():
            raise ValueError(f"{cascade}: no such file; install Debian's opencv-data")
        self.name = name
        self.cascade = cascade
        self.detector = cv2.CascadeClassifier(str(cascade))

    def train(self, people: People) -> Model:
        names = list(people)
        crops, labels = [], []
        for label, frames in enumerate(people.values()):
            for frame in frames:
                if boxes := self.find(frame):
                    crops.append(self._crop(frame, max(boxes, key=lambda box: box[2])))
                    labels.append(label)
        if not crops:  # the cascade found nobody to learn from
            return Model(lambda frame: [], lambda: 0)
        lbph = cv2.face.LBPHFaceRecognizer.create()
        lbph.train(crops, np.array(labels))

        def identify(frame: Pixels) -> list[Match]:
            found = [(box, *lbph.predict(self._crop(frame, box))) for box in self.find(frame)]
            # By default LBPH has no threshold.
            return [Match(box, names[label], -distance, names[label]) for box, label, distance in found]

        def size() -> int:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "lbph.yml")
                lbph.write(str(path))
                return path.stat().st_size + self.cascade.stat().st_size

        return Model(identify, size)

    def find(self, frame: Pixels) -> list[Box]:
        boxes = self.detector.detectMultiScale(
            frame, scaleFactor=1.2, minNeighbors=3, minSize=(MIN_SIZE, MIN_SIZE)
        )
        return [(x, y, width, height) for x, y, width, height in boxes]

    def _crop(self, frame: Pixels, box: Box) -> NDArray[Any]:
        x, y, width, height = box
        return cv2.resize(frame[y : y + height, x : x + width], self.CROP)


def haar_and_lbph() -> CascadeAndLbph:
    return CascadeAndLbph("Haar + LBPH", CASCADES / "haarcascades" / "haarcascade_frontalface_alt2.xml")


def lbp_and_lbph() -> CascadeAndLbph:
    return CascadeAndLbph("LBP + LBPH", CASCADES / "lbpcascades" / "lbpcascade_frontalface.xml")


class NeuralPair:
    """YuNet on the frame halved, which still finds 48-pixel faces; then MobileFaceNet, by cosine."""

    name = "YuNet + MobileFaceNet"
    CONFIDENCE = 0.7
    THRESHOLD = 0.363  # OpenCV's published cosine for SFace; this embedder comes with none
    # Where ArcFace-style embedders expect the eyes, nose and mouth corners in their 112x112 crop.
    LANDMARKS = np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]])

    def __init__(self, folder: Path, reduction: int = 2) -> None:
        self.reduction = reduction
        files = [folder / "face_detection_yunet_2023mar.onnx", folder / "mobilefacenet.onnx"]
        self.file_bytes = sum(file.stat().st_size for file in files)
        self.detector = cv2.FaceDetectorYN.create(str(files[0]), "", (160, 120), self.CONFIDENCE)
        settings = onnxruntime.SessionOptions()  # it runs this network a tenth faster than OpenCV does
        settings.intra_op_num_threads = 1
        self.embedder = onnxruntime.InferenceSession(files[1], settings, providers=["CPUExecutionProvider"])

    def train(self, people: People) -> Model:
        views: dict[str, list[NDArray[Any]]] = {}
        for name, frames in people.items():
            for frame in frames:
                if faces := self.find(frame):
                    views.setdefault(name, []).append(self.embed(frame, max(faces, key=lambda face: face[2])))
        names = list(views)
        # Each person's mean refuses strangers better than their nearest view does.
        gallery = np.array([np.mean(vectors, axis=0) for vectors in views.values()])
        gallery /= np.linalg.norm(gallery, axis=1, keepdims=True)

        def match(frame: Pixels, face: NDArray[Any]) -> Match:
            cosines = gallery @ self.embed(frame, face)
            name, score = names[cosines.argmax()], float(cosines.max())
            return Match(_box(face), name, score, name if score >= self.THRESHOLD else None)

        return Model(
            lambda frame: [match(frame, face) for face in self.find(frame)],
            lambda: self.file_bytes + gallery.nbytes,
        )

    def detect(self, frame: Pixels) -> list[Match]:
        """YuNet alone, which names nobody."""
        return [Match(_box(face), "", 0, None) for face in self.find(frame)]

    def find(self, frame: Pixels) -> list[NDArray[Any]]:
        """For each face, its box and five landmarks in the whole frame's pixels."""
        scale = 1 / self.reduction
        small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self.detector.setInputSize((small.shape[1], small.shape[0]))
        _, faces = self.detector.detect(cv2.cvtColor(small, cv2.COLOR_GRAY2BGR))
        return [] if faces is None else list(self.reduction * faces[:, :14])

    def embed(self, frame: Pixels, face: NDArray[Any]) -> NDArray[Any]:
        # The least-squares similarity, with points as complex numbers: wanted = turn * found + shift.
        found, wanted = face[4:].reshape(5, 2) @ [1, 1j], self.LANDMARKS @ [1, 1j]
        turn = np.vdot(found - found.mean(), wanted) / (5 * found.var())
        shift = wanted.mean() - turn * found.mean()
        warp = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        crop = cv2.warpAffine(frame, warp, (112, 112)).astype(np.float32) / 127.5 - 1
        vector: NDArray[Any] = self.embedder.run(None, {"input": np.tile(crop, (1, 3, 1, 1))})[0][0]
        vector /= np.linalg.norm(vector)
        return vector


def decoded(clip: Path) -> Iterator[Pixels]:
    """A clip's frames in grey, as OpenCV reads them on one thread."""
    capture = cv2.VideoCapture(str(clip), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (colour := capture.read()[1]) is not None:
        yield np.asarray(cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY), np.uint8)


def _box(face: NDArray[Any]) -> Box:
    x, y, width, height = map(int, face[:4])
    return x, y, width, height
