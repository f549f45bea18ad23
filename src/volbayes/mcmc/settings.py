"""Checks on the real numbers and functions that users give as a sampler's settings."""

import math
from numbers import Real

from volbayes.errors import DataError


def require_between(name: str, value: object, lowest: float, highest: float = math.inf) -> None:
    """Refuse anything but a number strictly between the two."""
    if isinstance(value, bool) or not (isinstance(value, Real) and lowest < float(value) < highest):
        upper = f" and below {highest:g}" if highest < math.inf else ""
        raise DataError(f"{name} must be a finite number above {lowest:g}{upper}, not {value!r}.")


def require_function(name: str, value: object) -> None:
    """Refuse anything that cannot be called."""
    if not callable(value):
        raise DataError(f"{name} must be a function, not {value!r}.")
