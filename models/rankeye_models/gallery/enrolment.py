"""Training in one call, from frames in memory: what `rankeye train` does by default."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.names import as_name
from rankeye_models.gallery.origins import Origin
from rankeye_models.gallery.policy import Note, unheard
from rankeye_models.objects.models import object_model


def enrol(people: Mapping[str, Iterable[Any]], note: Note = unheard) -> bytes:
    """A face bundle's bytes, from each person's frames. `note` hears of those that could not be used."""
    return _enrol(Gallery(), people, note)


def enrol_objects(
    objects: Mapping[str, Iterable[Any]],
    note: Note = unheard,
    *,
    empty: Any = None,
    whole_frame: bool = False,
    backgrounds: Sequence[Any] = (),
    max_turn: float | None = None,
) -> bytes:
    """An object bundle's bytes, from each object's frames. The settings are those of `rankeye train`."""
    model = object_model(empty, whole_frame, len(backgrounds) > 0, max_turn)
    return _enrol(Gallery(model, backgrounds=backgrounds), objects, note)


def _enrol(gallery: Gallery, individuals: Mapping[str, Iterable[Any]], note: Note) -> bytes:
    """Each frame counts as a photo. No origin is recorded, so the same frames always give the same bytes."""
    parts: dict[str, list[Iterable[Any]]] = {}
    for name, frames in individuals.items():
        parts.setdefault(as_name(name), []).append(frames)
    found = {}
    for name, own in parts.items():
        photos = enumerate(frame for frames in own for frame in frames)
        found[name] = gallery.learn(((f"{name}, frame {n}", frame) for n, frame in photos), name, note)
        if not len(found[name].views):
            raise ValueError(f"{name}: no frame has a usable {gallery.policy.noun}")
    gallery.add_everyone(found, lambda _: Origin(), note)
    return gallery.bundle()
