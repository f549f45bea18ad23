"""The parameter values that a model itself allows, as the image of a unit cube.

A component places each parameter in an interval that depends on the earlier ones. Taking each
as a fraction of its interval, with the priors' own bounds left out, turns every constraint of the
model, that on the persistence too, into a face of the cube.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from volbayes.arrays import Array
from volbayes.models.component import Bounds, Parameters
from volbayes.models.coordinates import is_finite
from volbayes.models.placement import Default, Override, Placement
from volbayes.models.recursion import Recursion
from volbayes.models.scale import Scale
from volbayes.simd import Derivative, Kernel, Value, lane_inputs, shared_inputs

# An infinite end is taken to lie this many usual sizes away. A t with that many degrees of
# freedom is Gaussian to any sample, and its constant has not yet lost its digits.
_FAR = 1e4


class _Fractions(Placement):
    """Takes each coordinate as a fraction of all that the model allows."""

    def autoregression(self, names: Sequence[str], sign: float, start: Bounds = (0.5, 0.5)) -> None:
        # Partial autocorrelations cover the stationary region, unless some lag is fixed.
        if not any(self._overrides[name].fixed for name in names):
            self._overrides = {k: v for k, v in self._overrides.items() if k not in names}
        super().autoregression(names, sign, start)

    def _next(
        self,
        default: Default,
        within: tuple[Value, Value],
        recover: Callable[[Parameters], Value],
        override: Override | None = None,
    ) -> Value:
        interval = default.interval(within, override)
        low, high, centre, width = interval.low, interval.high, interval.centre, interval.width
        size = width if default.size is None else default.size
        if not is_finite(low):
            # The line is covered by its two halves, each as a half-line is below.
            if self._known is None:
                signed = 2 * self._given[len(self.coordinates)] - 1
                value = centre + width * signed / (1 + 1 / _FAR - signed**2)
            else:
                offset = ((value := recover(self._known)) - centre) / width
                reach = 2 * (1 + 1 / _FAR) * offset
                signed = reach / (1 + np.sqrt(1 + 2 * reach * offset))
            self.coordinates.append((1 + signed) / 2)
            return value
        length = high - low if is_finite(high) else _FAR * size
        # A fraction's odds are the value's, stretched so that one half falls at the usual size.
        stretch = 1.0 if is_finite(high) and default.size is None else length / size
        if self._known is None:
            fraction = self._given[len(self.coordinates)]
            value = low + length * (fraction / (fraction + stretch * (1 - fraction)))
        else:
            share = ((value := recover(self._known)) - low) / length
            fraction = stretch * share / (stretch * share + (1 - share))
        self.coordinates.append(fraction)
        return value


class _Compiled(NamedTuple):
    names: tuple[str, ...]
    values: Kernel
    slopes: Kernel
    fractions: Kernel


@cache
def _compile(
    recursion: Recursion, fixed: tuple[str, ...], blank: Scale, stationary: bool
) -> _Compiled:
    numbers = shared_inputs(len(fixed))

    def next_number(_: Value) -> Value:
        numbers.extend(shared_inputs(1, len(numbers)))
        return numbers[-1]

    overrides = {name: Override(*support, False) for name, support in recursion.supports.items()}
    overrides |= {name: Override(x, x, True) for name, x in zip(fixed, numbers, strict=True)}
    scale = blank.map(next_number)

    def place(**source: Any) -> Placement:
        fresh = _Fractions(recursion.supports, overrides, scale, stationary, **source)
        return recursion.place(fresh)

    count = len(recursion.names)
    fractions = lane_inputs(count - len(fixed))
    placed = place(coordinates=fractions)
    values = [placed.parameters[name] for name in recursion.names]
    slopes = zip(lane_inputs(count, len(fractions)), values, strict=True)
    return _Compiled(
        tuple(name for name in placed.parameters if name not in fixed),
        Kernel([placed.log_density, *values]),
        Kernel(Derivative(fractions).of(sum(slope * value for slope, value in slopes))),
        Kernel(place(known=recursion.named(lane_inputs(count))).coordinates),
    )


class Region:
    """`fractions` has a row for each parameter vector, and a column for each of `names`."""

    def __init__(
        self, recursion: Recursion, fixed: Mapping[str, float], scale: Scale, stationary: bool
    ) -> None:
        numbers = list(fixed.values())
        scale.map(numbers.append)
        self._numbers = np.array(numbers, np.float64)
        self._kernels = _compile(recursion, tuple(fixed), scale.map(lambda _: 0.0), stationary)
        self.names = self._kernels.names

    def vectors(self, fractions: Array) -> tuple[Array, Array]:
        """Return the parameter vectors, and minus infinity for those that fixed values rule out."""
        outputs = self._kernels.values(fractions, self._numbers).outputs
        return outputs[:, 1:], outputs[:, 0]

    def pull_back(self, fractions: Array, gradients: Array) -> Array:
        """Turn gradients by parameter into gradients by fraction."""
        inputs = np.concatenate([fractions.T, gradients.T]).T
        return self._kernels.slopes(inputs, self._numbers).outputs

    def fractions(self, vectors: Array) -> Array:
        """Invert `vectors`."""
        return self._kernels.fractions(vectors, self._numbers).outputs
