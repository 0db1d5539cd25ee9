"""From pictures of objects to the bundle that names them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rankeye.bundle import Section
from rankeye_models.gallery.review import Note
from rankeye_models.objects.gallery import Learnt, ObjectGallery
from rankeye_models.objects.views import Frames, fixed_views


class Learner:
    """Learns each object on its own, so that the others leave no trace in what is kept of it."""

    def __init__(self, model: Section, backgrounds: Sequence[Any] = ()) -> None:
        """`backgrounds` are frames without the objects, which only a boosted search learns from."""
        objects = model.child("objects")
        if bool(objects.fields.get("boosted")) != bool(backgrounds):
            was = "without {}, so it takes none" if backgrounds else "with {}; give them again"
            raise ValueError(f"{model.where}: it was trained {was.format('--backgrounds')}")
        self.model, self.searcher = model, None
        if objects.has("detector"):
            from rankeye_models.objects.searching import Searcher  # its libraries take a second to load

            self.searcher = Searcher(model, backgrounds)

    def learn(self, frames: Frames, note: Note = lambda origin, problem: None) -> Learnt:
        return self.searcher.learn(frames, note) if self.searcher else fixed_views(self.model, frames, note)

    def bundle(self, objects: Mapping[str, Iterable[Any]]) -> bytes:
        """A bundle's bytes, from each object's frames."""
        gallery = ObjectGallery(self.model)
        for name, frames in objects.items():
            learnt = self.learn((f"{name}, frame {index}", frame) for index, frame in enumerate(frames))
            if not len(learnt.views):
                raise ValueError(f"{name}: no frame has a usable view")
            gallery.enrol(name, learnt)
        return gallery.bundle()
