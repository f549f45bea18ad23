"""Reading users' files, and writing tables."""

from volbayes.io.reading import read_returns

__all__ = ["read_returns"]
