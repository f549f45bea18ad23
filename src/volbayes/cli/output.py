"""Results go to standard output; everything else goes to standard error."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import typer

from volbayes.text import printable

BAD_INPUT = 2
NOT_CONVERGED = 3


def tell(text: str) -> None:
    """Say something on standard error."""
    print(_for_terminal(text), file=sys.stderr)


def show(text: object) -> None:
    """Print a result, with its sentences folded to the terminal's width."""
    width = max(shutil.get_terminal_size((100, 24)).columns, 60)
    for line in _for_terminal(str(text)).split("\n"):
        is_table_row = "  " in line.strip() or not sys.stdout.isatty()
        print(line if is_table_row else textwrap.fill(line, width))


def show_json(document: Mapping[str, Any]) -> None:
    """Print one JSON document, with null for the numbers that JSON cannot spell."""
    print(json.dumps(_plain(document), indent=2, allow_nan=False, default=str))


def finish(converged: bool) -> None:
    """End with the status that tells a script whether to trust the result."""
    if not converged:
        raise typer.Exit(NOT_CONVERGED)


def _for_terminal(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
