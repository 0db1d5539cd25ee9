"""What a bundle was given after its training, which its photos cannot give again.

That is a camera's views, the look-alikes to refuse, and a stricter rate. Without the last two, strangers who
were kept out would be named again.
"""

from collections import Counter
from collections.abc import Iterator

from rankeye.bundle import BundleError
from rankeye.files import loss_error
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.individual import Individual
from rankeye_models.gallery.policy import Enrolled
from rankeye_tools.terminal import counted


def predecessor(path: str) -> Gallery | None:
    """The gallery that training would write over."""
    try:
        return Gallery.load(path)
    except (FileNotFoundError, BundleError):
        return None


def check_model(path: str, gallery: Gallery, old: Gallery, strangers_given: bool) -> None:
    """Raise, before the work, if `old` holds a camera's views or look-alikes that the model cannot take."""
    if not _same_views(gallery, old):
        check_kept(path, gallery, old, "with another model or scene")
        if old.refused and not strangers_given:
            raise loss_error(
                path, "it refuses look-alikes (with another model; --strangers gives them again)"
            )


def check_kept(path: str, gallery: Gallery, old: Gallery, cause: str = "unlike the photos") -> None:
    """Raise if `old` holds a camera's views of a name, and `gallery` does not."""
    for name, views in _dropped(gallery, old):
        raise loss_error(path, f"it holds {views} for {name} ({cause})")


def inherit(gallery: Gallery, old: Gallery, rate_given: bool, strangers_given: bool) -> list[str]:
    """Give the gallery what only `old` holds, and say in words what that was."""
    kept: list[str] = []
    if not rate_given and old.false_accepts < gallery.false_accepts:
        gallery.false_accepts = old.false_accepts
        kept.append(f"--false-accepts {old.false_accepts:g}")
    if not _same_views(gallery, old):
        return kept
    known, count = {name: one.views for name, one in gallery.named.items()}, 0
    for name in known.keys() & old.named.keys():
        live = _live(old.named[name])
        found = Enrolled(live.views, [repr(origin) for origin in live.origins])
        # The folder of that name may be someone else's by now.
        if live.origins and not gallery.policy.mismatch(name, found, known):
            gallery.named[name] = Individual.joined(gallery.named[name], live)
            count += len(live.origins)
    if count:
        kept.append(f"{counted(count, 'view')} from a camera")
    refused = [part for one in old.refused if (part := _live(one) if strangers_given else one).origins]
    if newcomers := {name: known[name] for name in known.keys() - old.named.keys()}:
        # One who was refused may now have been given a name.
        refused = [one for one in refused if gallery.policy.twin(one.views, newcomers) is None]
    gallery.refused += refused
    return kept + [counted(len(refused), "look-alike")] * bool(refused)


def losses(path: str, gallery: Gallery, old: Gallery) -> Iterator[str]:
    """What `old` holds of all that, and `gallery` does not."""
    for name, views in _dropped(gallery, old):
        yield f"{name}: dropped {views}"
    if (count := len(old.refused) - len(gallery.refused)) > 0:
        yield f"{path}: it no longer refuses {counted(count, 'look-alike')}; see --strangers"
    if old.false_accepts < gallery.false_accepts:
        yield f"{path}: it had the stricter --false-accepts {old.false_accepts:g}; rankeye set restores that"


def _dropped(gallery: Gallery, old: Gallery) -> Iterator[tuple[str, str]]:
    """Pairs of a name and, in words, a camera's views of it that only `old` holds."""
    for name, individual in old.named.items():
        kept = {row.tobytes() for row in gallery.named[name].views} if name in gallery.named else set()
        pairs = zip(individual.origins, individual.views, strict=True)
        gone = Counter(origin.where for origin, row in pairs if origin.live and row.tobytes() not in kept)
        for camera, count in gone.items():
            yield name, f"{counted(count, 'view')} that add took from {camera}"


def _same_views(gallery: Gallery, old: Gallery) -> bool:
    """Whether `old`'s vectors mean the same here. An object's also depend on its scene or its search."""
    return all(gallery.model.fields.get(key) == old.model.fields.get(key) for key in ("describer", "objects"))


def _live(individual: Individual) -> Individual:
    return individual.without({origin for origin in individual.origins if not origin.live})
