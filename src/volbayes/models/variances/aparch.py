"""The asymmetric power model of Ding, Granger and Engle."""

import math

import numpy as np

from volbayes.models.component import POSITIVE, Bounds, Parameters, lagged
from volbayes.models.placement import Default, Placement
from volbayes.models.shocks import Shocks
from volbayes.models.variances.base import Variance
from volbayes.simd import Value
from volbayes.simd.special import power


class APARCH(Variance):
    """s[t]^delta = omega + sum_j alpha[j] (|e[t-j]| - gamma[j] e[t-j])^delta
    + sum_k beta[k] s[t-k]^delta, where s is the square root of h
    """

    level_text = "h[{t}]^(delta/2)"
    news_text = "alpha[{j}] (|e[t-{j}]| - gamma[{j}] e[t-{j}])^delta"

    @property
    def supports(self) -> dict[str, Bounds]:
        return {
            **dict.fromkeys(["omega", *lagged("alpha", self.p)], POSITIVE),
            **dict.fromkeys(lagged("gamma", self.p), (-1.0, 1.0)),
            **dict.fromkeys([*self.betas, "delta"], POSITIVE),
        }

    def news(
        self, parameters: Parameters, shocks: Shocks, lag: int, residual: Value, variance: Value
    ) -> Value:
        # With the sign's factor split off, all lags share one power of the residual.
        alpha, (bad, good) = parameters[f"alpha[{lag}]"], self._sign_factors(parameters, lag)
        size = power(abs(residual), parameters["delta"])
        return np.where(residual < 0, alpha * bad, alpha * good) * size

    def news_weights(self, parameters: Parameters, shocks: Shocks) -> list[dict[str, Value]]:
        below, above = shocks.partial_moments(parameters, parameters["delta"])
        factors = {lag: self._sign_factors(parameters, lag) for lag in range(1, self.p + 1)}
        return [
            {f"alpha[{lag}]": bad * below + good * above for lag, (bad, good) in factors.items()}
        ]

    def to_level(self, parameters: Parameters, variance: Value) -> Value:
        return variance ** (parameters["delta"] / 2)

    def to_variance(self, parameters: Parameters, level: Value) -> Value:
        return level ** (2 / parameters["delta"])

    def place_coefficients(self, prior: Placement, shocks: Shocks) -> None:
        # The persistence is infinite unless the shocks have a moment of order delta.
        ceiling = shocks.tail_index(prior.parameters) if prior.stationary else math.inf
        delta = Default(0.5, 4.0, "flat on (0.5, 4)", start=(0.15, 0.45))
        prior.scalar("delta", delta, (0.0, ceiling))
        for name in lagged("gamma", self.p):
            prior.scalar(name, Default(-1.0, 1.0, "flat on (-1, 1)", start=(0.4, 0.8)))
        super().place_coefficients(prior, shocks)

    def _sign_factors(self, parameters: Parameters, lag: int) -> tuple[Value, Value]:
        gamma, delta = parameters[f"gamma[{lag}]"], parameters["delta"]
        return power(1 + gamma, delta), power(1 - gamma, delta)
