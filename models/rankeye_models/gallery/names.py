"""What may be a name. The page asks this too, so it needs no numpy."""

from rankeye.sighting import plain_name


def as_name(text: str) -> str:
    """`text` as a bundle keeps it. Raises ValueError if it cannot be a name."""
    if not text.strip() or any("\ud800" <= letter <= "\udfff" for letter in text):
        raise ValueError(f"{text!r} cannot be a name: it is blank, or not valid UTF-8")
    return plain_name(text)
