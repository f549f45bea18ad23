"""Nelson's exponential GARCH."""

import numpy as np

from volbayes.models.component import REAL, Bounds, Parameters, lagged
from volbayes.models.placement import Default, Placement
from volbayes.models.shocks import Shocks
from volbayes.models.variances.base import BETA_START, NEWS_START, Variance
from volbayes.simd import Value


class EGARCH(Variance):
    """log h[t] = omega + sum_j (alpha[j] (|z[t-j]| - E|z|) + gamma[j] z[t-j])
    + sum_k beta[k] log h[t-k], where z = e / sqrt(h), and E|z| is that of the model's own shocks
    """

    level_support = REAL
    level_text = "log h[{t}]"
    news_text = "alpha[{j}] (|z[t-{j}]| - E|z|) + gamma[{j}] z[t-{j}]"

    @property
    def supports(self) -> dict[str, Bounds]:
        news = lagged("alpha", self.p) + lagged("gamma", self.p)
        return dict.fromkeys(["omega", *news, *self.betas], REAL)

    def news(
        self, parameters: Parameters, shocks: Shocks, lag: int, residual: Value, variance: Value
    ) -> Value:
        shock = residual / np.sqrt(variance)
        size = abs(shock) - shocks.mean_absolute(parameters)
        return parameters[f"alpha[{lag}]"] * size + parameters[f"gamma[{lag}]"] * shock

    def news_weights(self, parameters: Parameters, shocks: Shocks) -> list[dict[str, Value]]:
        return []

    def to_level(self, parameters: Parameters, variance: Value) -> Value:
        return np.log(variance)

    def to_variance(self, parameters: Parameters, level: Value) -> Value:
        return np.exp(level / 2) ** 2

    def finite_moments(self, parameters: Parameters, shocks: Shocks) -> Value:
        return shocks.has_exponential_moments(parameters)

    def place(self, prior: Placement, shocks: Shocks) -> None:
        first, *later = lagged("alpha", self.p)
        signed = Default(-1.0, 1.0, "flat on (-1, 1)", start=(0.45, 0.55))
        for name in lagged("gamma", self.p):
            prior.scalar(name, signed)
        # Where large shocks lower the variance on balance, the filter never forgets its start
        # and the likelihood is chaotic. Single lags may be negative, as they often are.
        rest = sum(prior.scalar(name, signed) for name in later)
        text = "the sum of the alphas flat on (0, 1)" if later else "flat on (0, 1)"
        prior.scalar(first, Default(-rest, 1 - rest, text, start=NEWS_START))
        prior.signed_coefficients(self.betas, BETA_START)
        room = 1 - self.forgetting(prior.parameters)
        centre = room * np.log(prior.scale.variance)
        text = "flat on (1 - persistence) × log sample variance ± 3"
        for x in prior.scale.variance_x:
            slope = Default(-5 / x.sd, 5 / x.sd, "flat on ± 5 / the regressor's sd")
            centre = centre - prior.scalar(x.parameter, slope) * x.mean
        if prior.scale.variance_x:
            text += ", less the regressors' mean part"
        # This size puts coordinate zero where the bulk, and not h, matches the sample variance.
        size = 6 * shocks.bulk(prior.parameters) ** (-2 / 3 * room)
        prior.scalar("omega", Default(centre - 3, centre + 3, text, size=size))
