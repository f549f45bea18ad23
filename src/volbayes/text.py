"""Keeps users' text from acting on a terminal."""

from unicodedata import category


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    # Python counts no space but the plain one as printable, though names hold wide and hard ones.
    return "".join(x if x.isprintable() or category(x) == "Zs" else repr(x)[1:-1] for x in text)
