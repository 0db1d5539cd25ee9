"""What each package may import. A board has only the runtime's few dependencies."""

import sys
from graphlib import TopologicalSorter
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec

import grimp
import pytest

COMPILER = {"librt", "mypy_extensions"}
RUNTIME = {"rankeye", "msgpack"} | COMPILER
SENSOR = {"rankeye_sensor", "rankeye", "cffi", "usb"}
MODELS = {
    "rankeye_models",
    "rankeye",
    "numpy",
    "scipy",
    "sklearn",
    "joblib",
    "threadpoolctl",
    "tqdm",
} | COMPILER
MEDIA = {"PIL", "pillow_heif", "av"}
PEERS = {"cv2", "onnxruntime", "skl2onnx", "fastrvm"}
TOOLS = (
    {"rankeye_tools", "paho", "bottle", "multipart", "waitress", "matplotlib", "tqdm"}
    | RUNTIME
    | SENSOR
    | MODELS
    | MEDIA
)
ALLOWED = {
    "rankeye": RUNTIME,
    "rankeye_sensor": SENSOR,
    "rankeye_models": MODELS,
    "rankeye_tools": TOOLS,
    "rankeye_lab": {"rankeye_lab"} | TOOLS | PEERS | {"torch", "onnx"},
}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(
        *ALLOWED, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )


def modules_of(graph, package):
    return {package} | graph.find_descendants(package)


def packages(modules):
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names


@pytest.mark.parametrize("package", ALLOWED)
def test_a_package_imports_only_what_it_may(graph, package):
    for module in modules_of(graph, package):
        assert packages(graph.find_modules_directly_imported_by(module)) <= ALLOWED[package], module


def test_no_files_import_each_other_in_a_circle():
    """Imports for type checking count too."""
    graph = grimp.build_graph(*ALLOWED, cache_dir=None)
    TopologicalSorter(
        {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    ).prepare()


def test_compiled_training_loops_need_no_numpy(graph):
    for module in modules_of(graph, "rankeye_models"):
        if find_spec(module).origin.endswith(tuple(EXTENSION_SUFFIXES)):
            assert packages(graph.find_upstream_modules(module)) <= RUNTIME | {"rankeye_models"}, module


def test_reading_pictures_and_video_needs_no_numpy(graph):
    for module in modules_of(graph, "rankeye_tools.media"):
        assert "numpy" not in graph.find_upstream_modules(module), module
