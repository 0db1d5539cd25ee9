"""constraints.txt is what `make` installs, so it must keep up with pyproject.toml. `make lock` renews it."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
LOCK = (ROOT / "constraints.txt").read_text("utf-8")
PINS = [Requirement(line) for line in LOCK.splitlines() if not line.startswith("#")]


def declared():
    """Every requirement but those of `recipe`, whose PyTorch would bring pins for each kind of GPU."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    extras = settings["project"]["optional-dependencies"]
    groups = [settings["build-system"]["requires"], settings["project"]["dependencies"]]
    groups += [group for name, group in extras.items() if name != "recipe"]
    return [Requirement(line) for group in groups for line in group if not line.startswith("rankeye[")]


def test_every_requirement_is_pinned_at_a_version_that_it_allows():
    for need in declared():
        pins = [spec for pin in PINS if pin.name == canonicalize_name(need.name) for spec in pin.specifier]
        assert pins, f"{need} is not pinned: run make lock"
        assert all(spec.operator == "==" and spec.version in need.specifier for spec in pins), need


def test_every_requirement_has_a_floor_for_make_floors_to_test():
    assert [need for need in declared() if not any(spec.operator == ">=" for spec in need.specifier)] == []


def test_the_lock_names_no_registry():
    assert "://" not in LOCK
