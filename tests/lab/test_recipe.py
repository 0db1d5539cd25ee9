"""The describer's recipe from end to end, on a few drawn people and with a tiny teacher."""

import csv

import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch", reason="needs the recipe extra")
onnx = pytest.importorskip("onnx", reason="needs the recipe extra")

from rankeye import Recognizer, bundle  # noqa: E402
from rankeye.describe.describer import Describer  # noqa: E402
from rankeye_lab.face_model import calibration, distillation, recipe  # noqa: E402
from rankeye_lab.face_model.lessons import Lessons  # noqa: E402
from rankeye_lab.face_model.photos import POINTS  # noqa: E402
from rankeye_lab.face_model.teacher import Teacher  # noqa: E402
from rankeye_models import Gallery  # noqa: E402
from rankeye_models.faces import FINDER_PATH  # noqa: E402
from rankeye_models.gallery.fitting import directions  # noqa: E402
from rankeye_models.vision.arrays import section  # noqa: E402
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene  # noqa: E402

EYES = 30  # pixels apart
LANDMARKS = np.array([[-0.5, 0], [0.5, 0], [0, 0.6], [-0.4, 1.1], [0.4, 1.1]]) * EYES + [60, 50]


def tiny_teacher(path):
    weights = np.random.default_rng(0).normal(size=(4, 3, 16, 16)).astype(np.float32)
    layer = onnx.helper.make_node(
        "Conv", ["face", "weights"], ["map"], strides=[16, 16], pads=[0] * 4, group=1
    )
    nodes = [layer, onnx.helper.make_node("Flatten", ["map"], ["vector"])]
    graph = onnx.helper.make_graph(nodes, "tiny", [], [], [onnx.numpy_helper.from_array(weights, "weights")])
    path.parent.mkdir()
    onnx.save(onnx.helper.make_model(graph), path)


@pytest.fixture(scope="module")
def frames():
    faces = [Face(looks) for looks in (*CAST.values(), STRANGER)]
    return [scene(room(120, 130), [(face, Pose(60, 50, EYES))], seed=n) for face in faces for n in range(2)]


@pytest.fixture
def data(frames, tmp_path, monkeypatch):
    """Every set is the same one. People whose number ends in 1 are kept back for the margins."""
    (folder := tmp_path / "lfw").mkdir()
    rows = [["file", "person", "role", "race", "gender", "age", *(f"{p}_{k}" for p in POINTS for k in "xy")]]
    for n, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{n}.png")
        rows += [
            [f"{n}.png", n // 2 * 10 + k, "train", "drawn", "any", "30", *LANDMARKS.flat] for k in (1, 2)
        ]
    with open(folder / "frames.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    for name in "fairface", "cfp":
        (tmp_path / name).symlink_to("lfw")
    tiny_teacher(tmp_path / "teacher" / "mfn_s8_v1.onnx")
    for module, settings in {
        distillation: {"BATCH": 32, "SAVE_EVERY": 2},
        recipe: {"COHORT": 24, "CAMERA_SETS": ()},
        calibration: {"ENROLLED": 4, "SIZES": (1, 2, 3), "NAMESAKE": 1},
    }.items():
        for name, value in settings.items():
            monkeypatch.setattr(module, name, value)
    return tmp_path


def test_the_recipe_resumes_and_its_integer_model_follows_the_trained_one(data, frames):
    def interrupt(line):
        if line.startswith("step"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recipe.train_describer(data, data / "resumed", 4, interrupt)
    made = recipe.train_describer(data, data / "resumed", 4, print)
    assert made == recipe.train_describer(data, data / "whole", 4, print)

    fields = bundle.decode(made, "made").fields
    gallery = Gallery(section(bundle.read(FINDER_PATH).fields | fields))
    gallery.add("Ann", frames[:1])
    assert Recognizer(bundle.decode(gallery.bundle(), "Ann's")).identify(frames[0])[0].nearest == "Ann"


def test_the_integer_layers_give_what_the_network_does():
    torch.manual_seed(0)
    crops = (torch.rand(64, 12, 12) * 255).byte().repeat_interleave(8, 1).repeat_interleave(8, 2)
    faces = Lessons(crops, torch.zeros(64, 5, 2), torch.eye(2, 3).repeat(64, 1, 1), torch.arange(64), crops)
    pictures = recipe.Camera(distillation.PATCH).plain(faces)
    network, features = distillation.new_network(), distillation.Eyes().features(pictures)
    with torch.no_grad():
        for _ in range(30):  # the normalisation learns its means
            network(features[:16])
        wanted = network.eval()(features).numpy()
    layers, weights, offsets, _ = recipe.integer_layers(network, features)
    describer = Describer(section({"patches": [distillation.PATCH.fields()], "layers": layers, "length": 1}))
    given = []
    for picture in pictures.numpy():
        entries = earlier = describer.patches[0].features_of(distillation.plane_of(picture))
        for layer in describer.layers:
            entries, earlier = layer.apply(entries, earlier), entries
        given.append(weights @ recipe.array_of(entries) + offsets)
    centre = wanted.mean(axis=0)
    assert (directions(given - centre) * directions(wanted - centre)).sum(axis=1).min() > 0.99


def test_the_teacher_gives_what_onnxruntime_does(shared):
    onnxruntime = pytest.importorskip("onnxruntime", reason="needs the bench extra")
    path, faces = shared / "teacher" / "mfn_s8_v1.onnx", torch.linspace(0, 255, 112**2).view(1, 1, 112, 112)
    (wanted,) = onnxruntime.InferenceSession(path).run(
        None, {"face": (faces / 127.5 - 1).repeat(1, 3, 1, 1).numpy()}
    )
    assert Teacher(path).vectors(faces).numpy() == pytest.approx(directions(wanted), abs=1e-4)
