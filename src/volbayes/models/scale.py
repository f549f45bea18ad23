"""The few statistics of the data that make the default priors free of units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from volbayes.models.observations import Observations
from volbayes.simd import Value


class Regressor(NamedTuple):
    parameter: str
    mean: Value
    sd: Value


@dataclass(frozen=True)
class Scale:
    """The sample's size, mean and variance (ddof = 1), and each regressor's mean and sd."""

    count: Value
    mean: Value
    variance: Value
    mean_x: tuple[Regressor, ...] = ()
    variance_x: tuple[Regressor, ...] = ()

    @classmethod
    def of(cls, data: Observations) -> Scale:
        mean_x, variance_x = (
            tuple(
                Regressor(name, float(x.mean()), float(x.std(ddof=1))) for name, x in group.items()
            )
            for group in (data.mean_x, data.variance_x)
        )
        y = data.values
        return cls(len(y), float(y.mean()), float(y.var(ddof=1)), mean_x, variance_x)

    def map(self, convert: Callable[[Value], Value]) -> Scale:
        """Return a copy with every number converted, in a fixed order."""
        mean_x, variance_x = (
            tuple(Regressor(x.parameter, convert(x.mean), convert(x.sd)) for x in group)
            for group in (self.mean_x, self.variance_x)
        )
        sample = map(convert, (self.count, self.mean, self.variance))
        return Scale(next(sample), next(sample), next(sample), mean_x, variance_x)
