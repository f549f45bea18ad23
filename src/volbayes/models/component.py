"""What means, variances and shock laws have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import TypeAlias

from volbayes.simd import Value

Parameters: TypeAlias = Mapping[str, Value]
Bounds: TypeAlias = tuple[float, float]

REAL: Bounds = (-math.inf, math.inf)
POSITIVE: Bounds = (0.0, math.inf)


def lagged(name: str, order: int) -> list[str]:
    """Return the names of a parameter's lags: `beta[1]`, `beta[2]`, ..."""
    return [f"{name}[{lag}]" for lag in range(1, order + 1)]


@dataclass(frozen=True, repr=False)
class Component(ABC):
    """One part of a model. Its formulas take floats, arrays or expressions to be compiled."""

    @property
    @abstractmethod
    def supports(self) -> dict[str, Bounds]:
        """Each parameter's name and the values that the model itself allows, whatever the prior."""

    @property
    @abstractmethod
    def equation(self) -> str:
        """The component's equation in plain text."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, astuple(self)))})"
