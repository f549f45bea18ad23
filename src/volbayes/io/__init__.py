"""Reading users' files, and writing tables."""

from volbayes.io.panel import Panel, read_panel
from volbayes.io.reading import read_regressors, read_returns
from volbayes.io.writing import atomic_path, write_table

__all__ = ["Panel", "atomic_path", "read_panel", "read_regressors", "read_returns", "write_table"]
