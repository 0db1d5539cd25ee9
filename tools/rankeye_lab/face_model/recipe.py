"""The recipe of the face describer and its margins (docs/face-model.md)."""

from pathlib import Path

import numpy as np
import torch

from rankeye import bundle
from rankeye.describe.describer import Describer
from rankeye_lab.face_model import lessons
from rankeye_lab.face_model.blurring import blurred_cohorts
from rankeye_lab.face_model.calibration import People, calibrate, described
from rankeye_lab.face_model.command import Report
from rankeye_lab.face_model.distillation import DIMENSIONS, PATCH, Eyes, distil
from rankeye_lab.face_model.lessons import Lessons
from rankeye_lab.face_model.network import Network, integer_layers
from rankeye_lab.face_model.nuisances import Camera
from rankeye_lab.face_model.photos import CALIBRATION, SCALE, SIDE, Photo, by_group, photos, to_learn_from
from rankeye_lab.face_model.portraits import widened
from rankeye_lab.face_model.teacher import Teacher
from rankeye_models.faces import FINDER_PATH
from rankeye_models.gallery.fitting import Views
from rankeye_models.vision.arrays import (
    Fields,
    array_of,
    linear_fields,
    pose_of,
    pyramid_of,
    section,
    similarity,
)

BLENDS = 1  # for each photograph
LENGTH = 362  # components then have a deviation of 32, and one in thousands reaches the limit of 127
SAMPLE = 4096  # faces on which the outputs are centred
WHITENING = 0.25  # a component is divided by its deviation to this power; more would amplify noise
COHORT = 1536
CAMERA_SETS = "faces94", "faces96", "london"

# rankeye/describe/thresholds.py says what each is. With this describer, the cosine of two people is near 0,
# or 0.1 at one camera. That of one person is near 0.5 in two web photos, and near 0.85 within a sitting.
THRESHOLDS = {
    "credit": 0.04,
    "same_track": 0.5,
    "same_view": 0.96,
    "far_view": 0.8,
    "alike": 0.27,
    "same_camera": 0.45,
    "related": 0.52,
    "twins": 0.7,
}


def train_describer(data: Path, work: Path, steps: int, report: Report) -> bytes:
    """The describer's file. `work` keeps the teacher's labels and the training so far, to resume from."""
    work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    if not (kept := work / "lessons.pt").exists():
        teacher = Teacher(data / "teacher" / "mfn_s8_v1.onnx")
        real = lessons.real(to_learn_from(data), teacher)
        report(f"the teacher has labelled {len(real.crops):,} photographs")
        blends = lessons.blended(real, BLENDS * len(real.crops), teacher)
        torch.save(tuple(map(torch.cat, zip(real, blends, strict=True))), kept.with_suffix(".new"))
        kept.with_suffix(".new").replace(kept)
    faces = Lessons(*torch.load(kept))
    faces = faces._replace(poses=torch.tensor(np.array([widened(pose) for pose in faces.poses.numpy()])))
    network = distil(faces, len(faces.crops) // (BLENDS + 1), work / "checkpoint.pt", steps, report)
    fields = describer_fields(network, faces)
    model = section(bundle.read(FINDER_PATH).fields | {"describer": fields})
    random = np.random.default_rng(0)
    margins = calibrate(_populations(data, model), cohort_of(fields, faces), LENGTH, random, report)
    blends = faces.crops[len(faces.crops) // (BLENDS + 1) :].numpy()
    margins = margins._replace(blurred=blurred_cohorts(model, blends))
    return bundle.encode(
        {"kind": "model", "describer": fields, "margins": margins.fields(), "thresholds": THRESHOLDS}
    )


@torch.no_grad()
def describer_fields(network: Network, faces: Lessons) -> Fields:
    """The runtime's describer. Its outputs are centred and partly whitened on a sample of the photographs.

    A student overstates what is easy to see, such as sex and age, and that is what makes strangers alike.
    """
    real = len(faces.crops) // (BLENDS + 1)
    chosen = torch.linspace(0, real - 1, min(SAMPLE, real)).long()
    features = Eyes().features(Camera(PATCH).plain(Lessons(*(part[chosen] for part in faces))))
    outputs = torch.cat([network(part) for part in features.split(256)]).numpy()
    variances, axes = np.linalg.eigh(np.cov(outputs.T))
    # Turned back to the network's own axes, the components are about equally large, which suits a byte.
    whitening = (axes * (variances + 0.1 * variances.mean()) ** (-WHITENING / 2)) @ axes.T
    layers, weights, offsets, centre = integer_layers(network, features[:: len(features) // 1024 + 1])
    weights, offsets = whitening @ weights, whitening @ (offsets - outputs.mean(axis=0))
    gain = 256 / np.abs(weights).max()  # any that keeps the rounding of the outputs negligible
    projection = linear_fields(gain * weights, centre, gain * (offsets + weights @ centre))
    return {
        "patches": [PATCH.fields()],
        "layers": layers,
        "projection": projection | {"outputs": DIMENSIONS},
        "length": LENGTH,
    }


def cohort_of(fields: Fields, faces: Lessons) -> Views:
    """The vectors of blended faces, so that no real person's travels in every bundle."""
    real, describer = len(faces.crops) // (BLENDS + 1), Describer(section(fields))
    vectors = []
    for index in np.linspace(real, len(faces.crops) - 1, COHORT).astype(int):
        pose = similarity(SCALE, 0, SIDE / 2, SIDE / 2) @ np.vstack([faces.poses[index], [0, 0, 1]])
        vectors.append(array_of(describer.describe(pyramid_of(faces.crops[index].numpy()), pose_of(pose))))
    return np.array(vectors, np.int8)


def _populations(data: Path, model: bundle.Section) -> dict[str, People]:
    groups: dict[str, list[Photo]] = by_group(photos(data / "fairface", CALIBRATION))
    groups |= {name: list(photos(data / name, CALIBRATION)) for name in ("lfw", "cfp")}
    groups |= {name: list(photos(data / name)) for name in CAMERA_SETS}
    return {name: described(model, group) for name, group in groups.items()}
