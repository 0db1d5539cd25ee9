"""From individuals to a bundle's bytes, and back.

A bundle keeps every individual's vectors, so that changing it is the same fit as training it afresh, and
needs none of the earlier pictures.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rankeye import bundle
from rankeye.bundle import Section
from rankeye.locate.search import MAX_SEARCHES
from rankeye.recognizer import Recognizer
from rankeye.sighting import SCORE_UNIT
from rankeye_models.gallery.fitting import COUPLING, MachineSettings
from rankeye_models.gallery.individual import Individual
from rankeye_models.gallery.origins import read_origins
from rankeye_models.gallery.policy import Fitted, Policy
from rankeye_models.quantise import open_set_section
from rankeye_models.vision.arrays import Fields, array_of

LOWEST_RATE, HIGHEST_RATE = 1e-6, 0.5
MAX_CLASSES = 2000
MAX_KEPT = 50_000  # views of one individual, which the format counts in 16 bits
# The most by which an integer output may differ from the float one, as a share of the highest for own views.
# Rounding does not shrink with the margin, so the margin would be the wrong measure.
AGREEMENT = 0.05
CHECKED = 200  # about so many views are scored both ways
# The keys of a bundle that depend on who is in it. The others are its model.
FITTED = ("kind", "names", "no_names", "gains", "machine", "gallery", "whitening", "searches")


def fitted_bundle(
    policy: Policy, names: list[str], everyone: Sequence[Individual], rate: float, settings: MachineSettings
) -> bytes:
    """Fit the machine, and check its integer form against the float one. The named come first."""
    if len(everyone) > MAX_CLASSES:
        raise ValueError(f"a bundle holds at most {MAX_CLASSES} individuals, not {len(everyone)}")
    if any(len(one.views) > MAX_KEPT for one in everyone):
        raise ValueError(
            f"a bundle holds at most {MAX_KEPT:,} views of anyone; remove --added takes some out"
        )
    fields = policy.model.fields | {"kind": "recognizer", "names": names} | _searches(everyone)
    fields["gallery"] = {
        "counts": np.array([len(one.views) for one in everyone], "<u2").tobytes(),
        "vectors": b"".join(one.views.tobytes() for one in everyone),
        "origins": [one.origin_fields() for one in everyone],
        "false_accepts": checked_rate(rate),
        "nu": float(settings.nu),
        "variance": float(settings.variance),
    }
    classes = [one.fitted_views() for one in everyone]
    fitted = policy.tightened(policy.fit(classes, rate, settings), fields) if names else None
    fields |= machine_fields(fitted) if fitted else {"no_names": True}
    data = bundle.encode({key: fields[key] for key in sorted(fields, key=str)})
    recognizer = Recognizer(bundle.decode(data, "the new bundle"))
    if fitted:
        _check_agreement(recognizer, fitted)
    return data


def read_model(top: Section) -> tuple[Section, float, MachineSettings]:
    """What a trained bundle was fitted with: its model, its rate of false accepts and its settings."""
    kept = top.child("gallery")
    rate, nu, variance = (kept.value(key, float) for key in ("false_accepts", "nu", "variance"))
    sound = LOWEST_RATE <= rate <= HIGHEST_RATE and 0 < nu <= 1 and 0.01 <= variance <= 100
    kept.require(sound, "a setting is out of range")
    model = Section({key: part for key, part in top.fields.items() if key not in FITTED}, top.where)
    return model, rate, MachineSettings(nu, variance)


def read_individuals(
    top: Section, recognizer: Recognizer, width: int
) -> Iterator[tuple[str | None, Individual]]:
    """Each output's name, or None for one who is refused, and its views of `width` components."""
    kept, names, origins = top.child("gallery"), recognizer.names, read_origins(top)
    counts = [len(each.views) for each in origins]
    sound = all(counts) and (not names or len(counts) == len(recognizer.classifier.gains))
    kept.require(sound, "counts must be positive, and one for each output")
    vectors = np.array(kept.numbers("vectors", "b", sum(counts) * width), np.int8).reshape(-1, width)
    searches: list[list[Fields]] = [[] for _ in counts]
    for search in top.fields.get("searches") or []:
        searches[search["owner"]].append(search)
    for output, views in enumerate(np.split(vectors, np.cumsum(counts, dtype=int))[:-1]):
        own = list(zip(origins[output].searches, searches[output], strict=True))
        yield names[output] if output < len(names) else None, Individual(views, origins[output].views, own)


def checked_rate(rate: float) -> float:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        limits = f"from {LOWEST_RATE:f} to {HIGHEST_RATE} (0.01 is 1%)"
        raise ValueError(f"the rate of false accepts must be {limits}, not {rate}")
    return float(rate)


def _searches(everyone: Sequence[Individual]) -> Fields:
    searches = [search | {"owner": n} for n, one in enumerate(everyone) for _, search in one.searches]
    if len(searches) > MAX_SEARCHES:
        raise ValueError(f"a bundle can search for {MAX_SEARCHES} sides of objects, not {len(searches)}")
    return {"searches": searches} if searches else {}


def machine_fields(fitted: Fitted) -> Fields:
    """The fields from which the runtime's `Classifier` scores a vector."""
    fit, margins = fitted.fit, fitted.margins
    machine = open_set_section(
        fit.vectors, fit.labels, fit.multipliers, fit.kernel.gamma, COUPLING, margins + fit.unrelated
    )
    return fitted.sections | {"machine": machine, "gains": np.rint(65536 / margins).astype("<i4").tobytes()}


def _check_agreement(recognizer: Recognizer, fitted: Fitted) -> None:
    """Raise unless the runtime scores a sample of the enrolled views as the float model does."""
    fit, margins, classes = fitted.fit, fitted.margins, fitted.classes
    each, step = max(CHECKED // len(classes), 1), max(len(classes) // CHECKED, 1)
    sample = np.concatenate([views[:each] for views in classes[::step]])
    scores = np.array([array_of(recognizer.classifier.scores(vector)) for vector in sample.astype(np.int16)])
    gaps = np.abs((scores / SCORE_UNIT + 1) * margins - fit.outputs(sample))
    if not (gap := (gaps / np.maximum(margins, fit.own.max())).max()) <= AGREEMENT:
        raise ValueError(f"the integer model's outputs differ from the float model's by {gap:.1%}")
