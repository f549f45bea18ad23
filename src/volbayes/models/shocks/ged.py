"""The generalised error distribution, scaled to unit variance."""

import math

import numpy as np

from volbayes.arrays import Array
from volbayes.models.component import POSITIVE, Bounds, Parameters
from volbayes.models.placement import Default, Placement
from volbayes.models.shocks.base import Shocks
from volbayes.simd import Value
from volbayes.simd.special import log_gamma, power

# Lowers the peak of a Laplace density as much as Gaussian noise of the same variance does.
_BLUNTING = 4 / math.pi


class GED(Shocks):
    """z has a density in proportion to exp(-|z / c|^shape): Laplace at 1, Gaussian at 2"""

    @property
    def supports(self) -> dict[str, Bounds]:
        return {"shape": POSITIVE}

    @property
    def equation(self) -> str:
        return "e[t] ~ generalised error distribution with this shape and variance h[t]"

    def log_density(self, parameters: Parameters, residual: Value, variance: Value) -> Value:
        shape, log_spread = parameters["shape"], self._log_spread(parameters)
        height = -math.log(2) - log_spread - log_gamma(1 + 1 / shape)
        square = residual**2 / variance * np.exp(-2 * log_spread)
        return height - 0.5 * np.log(variance) - power(square, shape / 2)

    def rounded_log_density(
        self, parameters: Parameters, residual: Value, variance: Value, noise: Value
    ) -> Value:
        # Noise widens a Gaussian, but it blunts a cusp, which exact zeros would otherwise climb.
        shape = parameters["shape"]
        gaussian = np.minimum(shape / 2, 1.0)
        variance, blunting = variance + gaussian * noise, _BLUNTING * (1 - gaussian) * noise
        depth = power(blunting / variance * np.exp(-2 * self._log_spread(parameters)), shape / 2)
        blunted = self.log_density(parameters, np.sqrt(residual**2 + blunting + 1e-300), variance)
        return blunted + depth - _log_blunt_area(shape, depth)

    def partial_moments(self, parameters: Parameters, power: Value) -> tuple[Value, Value]:
        shape = parameters["shape"]
        gammas = log_gamma((power + 1) / shape) - log_gamma(1 / shape)
        half = np.exp(power * self._log_spread(parameters) + gammas) / 2
        return half, half

    def bulk(self, parameters: Parameters) -> Value:
        return math.pi / 2 * self.mean_absolute(parameters) ** 2

    def has_exponential_moments(self, parameters: Parameters) -> Value:
        return parameters["shape"] > 1

    def place(self, prior: Placement) -> None:
        prior.scalar("shape", Default(0.25, 4.0, "flat on (0.25, 4)", start=(0.25, 0.45)))

    def cdf(self, parameters: Parameters, z: Value) -> Value:
        beyond = self._share_beyond(parameters, z, 0) / 2
        return np.where(z < 0, beyond, 1 - beyond)

    def lower_mean(self, parameters: Parameters, z: Value) -> Value:
        return -self.mean_absolute(parameters) / 2 * self._share_beyond(parameters, z, 1)

    def draw(
        self, parameters: Parameters, rng: np.random.Generator, shape: tuple[int, ...]
    ) -> Array:
        inverse = 1 / parameters["shape"]
        # A uniform on (-r, r), where r^shape is a Gamma(1 + 1 / shape) variable.
        reach = rng.standard_gamma(1 + inverse, shape) ** inverse
        shocks: Array = rng.uniform(-1, 1, shape) * reach * np.exp(self._log_spread(parameters))
        return shocks

    def _log_spread(self, parameters: Parameters) -> Value:
        return (log_gamma(1 / parameters["shape"]) - log_gamma(3 / parameters["shape"])) / 2

    def _share_beyond(self, parameters: Parameters, z: Value, order: int) -> Value:
        """Return the share of E|Z|^order that lies beyond |z|."""
        from scipy.special import gammaincc

        shape = parameters["shape"]
        distance = np.abs(z) * np.exp(-self._log_spread(parameters))
        return gammaincc((order + 1) / shape, distance**shape)


def _log_blunt_area(shape: Value, depth: Value) -> Value:
    """Return the log of the area under exp(r^s - (x^2 + r^2)^(s/2)), relative to that at r = 0.

    `depth` is r^s. The coefficients are a least-squares fit to quadrature, within 0.007 for
    shapes from 0.8 to 2, and within 0.02 down to 0.1.
    """
    w = shape * depth
    rise = 0.444 + 1.53 * shape + (2.794 + 5.849 * shape) * w
    return (1 / shape - 0.5) * np.log(1 + w * rise / (1 + (0.901 + 4.557 * shape) * w))
