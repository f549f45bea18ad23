"""One step of a whole model, written once for likelihood, gradient, filter and simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from volbayes.models.component import REAL, Bounds, Parameters
from volbayes.models.means import Mean
from volbayes.models.placement import Default, Placement
from volbayes.models.shocks import Shocks
from volbayes.models.variances import Variance
from volbayes.simd import Loop, Value

Start = Literal["given", "zero", "residual"]

# A kernel's bounds are (0, mean.lags, rows): the first span only fills the mean's state.
PRESAMPLE, SAMPLE = 0, 1


class Prediction(NamedTuple):
    """What is known of an observation just before it."""

    mean: Value
    variance: Value
    level: Value


class Step(NamedTuple):
    """An observation seen through the model."""

    mean: Value
    variance: Value
    residual: Value
    noise: Value
    """The variance that rounding adds, or None."""
    log_density: Value
    state: list[Value]

    @property
    def standardised_residual(self) -> Value:
        noise = 0.0 if self.noise is None else self.noise
        return self.residual / np.sqrt(self.variance + noise)


@dataclass(frozen=True)
class Recursion:
    """A model's structure, free of numbers, so that one compiled kernel serves all data.

    The table's columns are the returns, the mean's regressors, the variance's regressors and,
    if `rounded`, the variance of the rounding noise. `mean_x` and `variance_x` name the
    regressors' coefficients. `first_variance` is the h with which a "given" start begins.
    """

    mean: Mean
    variance: Variance
    shocks: Shocks
    mean_x: tuple[str, ...] = ()
    variance_x: tuple[str, ...] = ()
    start: Start = "given"
    rounded: bool = False

    @cached_property
    def supports(self) -> dict[str, Bounds]:
        return {
            **self.mean.supports,
            **dict.fromkeys(self.mean_x, REAL),
            **self.variance.supports,
            **dict.fromkeys(self.variance_x, self.variance.level_support),
            **self.shocks.supports,
        }

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.supports)

    @property
    def state_size(self) -> int:
        return self.mean.state_size + self.variance.memory + self._counts_down

    def named(self, values: Sequence[Value]) -> dict[str, Value]:
        """Attach the parameters' names to their values, or to a batch's columns."""
        return dict(zip(self.names, values, strict=True))

    def place(self, prior: Placement) -> Placement:
        """State the default prior; the shocks go first, since the persistence depends on them."""
        self.shocks.place(prior)
        self.variance.place(prior, self.shocks)
        regression_mean: Value = 0.0
        for x in prior.scale.mean_x:
            reach = 5 * np.sqrt(prior.scale.variance) / x.sd
            slope = Default(-reach, reach, "flat on ± 5 sample sd / the regressor's sd")
            regression_mean = regression_mean + prior.scalar(x.parameter, slope) * x.mean
        self.mean.place(prior, regression_mean)
        return prior

    def initial_state(self, parameters: Parameters, first_variance: Value) -> list[Value]:
        """Return the state after the observations on which the likelihood conditions."""
        loop = Loop(PRESAMPLE)
        past = loop.carry([0.0] * self.mean.state_size)
        past = loop.advance(past, self.mean.advance(past, loop.column(0), 0.0))
        ahead = [parameters["omega"]] * self.variance.memory
        if self.start == "residual":
            level, news = self._presample_means(parameters, past)
            for _ in range(self.variance.memory):
                ahead = self.variance.advance(parameters, ahead, level, news)
        elif self._counts_down:
            ahead.append(float(self.variance.memory))
        elif self.start == "given":
            ahead = [self.variance.to_level(parameters, first_variance)]
        return [*past, *ahead]

    def predict(
        self, parameters: Parameters, state: Sequence[Value], loop: Loop, first_variance: Value
    ) -> Prediction:
        past, ahead, countdown = self._split(state)
        level = ahead[0] + _regression(parameters, self.variance_x, loop, 1 + len(self.mean_x))
        if countdown:
            first_level = self.variance.to_level(parameters, first_variance)
            level = np.where(countdown[0] > 0, first_level, level)
        variance = self.variance.to_variance(parameters, level)
        return Prediction(self._expected(parameters, past, loop), variance, level)

    def advance(
        self,
        parameters: Parameters,
        state: Sequence[Value],
        prediction: Prediction,
        observed: Value,
        residual: Value,
    ) -> list[Value]:
        past, ahead, countdown = self._split(state)
        news = self._news(parameters, residual, prediction.variance)
        return [
            *self.mean.advance(past, observed, residual),
            *self.variance.advance(parameters, ahead, prediction.level, news),
            *(steps - 1 for steps in countdown),
        ]

    def observe(
        self, parameters: Parameters, state: Sequence[Value], loop: Loop, first_variance: Value
    ) -> Step:
        """Take the loop's current row."""
        prediction = self.predict(parameters, state, loop, first_variance)
        observed, variance = loop.column(0), prediction.variance
        residual = observed - prediction.mean
        if self.rounded:
            noise = loop.column(1 + len(self.mean_x) + len(self.variance_x))
            log_density = self.shocks.rounded_log_density(parameters, residual, variance, noise)
        else:
            noise, log_density = None, self.shocks.log_density(parameters, residual, variance)
        following = self.advance(parameters, state, prediction, observed, residual)
        return Step(prediction.mean, variance, residual, noise, log_density, following)

    @property
    def _counts_down(self) -> bool:
        """Whether the state must count the first steps, at which h is given and not computed."""
        return self.start == "given" and (self.variance.memory > 1 or bool(self.variance_x))

    def _split(self, state: Sequence[Value]) -> tuple[Sequence[Value], ...]:
        first, second = self.mean.state_size, self.mean.state_size + self.variance.memory
        return state[:first], state[first:second], state[second:]

    def _expected(self, parameters: Parameters, past: Sequence[Value], loop: Loop) -> Value:
        return self.mean.expected(parameters, past) + _regression(parameters, self.mean_x, loop, 1)

    def _news(self, parameters: Parameters, residual: Value, variance: Value) -> list[Value]:
        lags = range(1, self.variance.p + 1)
        return [self.variance.news(parameters, self.shocks, j, residual, variance) for j in lags]

    def _presample_means(
        self, parameters: Parameters, past: Sequence[Value]
    ) -> tuple[Value, list[Value]]:
        """Return the level of the mean squared residual, and each shock term's sample mean."""
        loop, residual = self._residual_loop(parameters, past)
        count = loop.total(1.0)
        variance = loop.total(residual**2) / count
        loop, residual = self._residual_loop(parameters, past)
        news = [loop.total(term) / count for term in self._news(parameters, residual, variance)]
        return self.variance.to_level(parameters, variance), news

    def _residual_loop(self, parameters: Parameters, past: Sequence[Value]) -> tuple[Loop, Value]:
        loop = Loop(SAMPLE)
        state = loop.carry(past)
        residual = loop.column(0) - self._expected(parameters, state, loop)
        loop.advance(state, self.mean.advance(state, loop.column(0), residual))
        return loop, residual


def _regression(parameters: Parameters, names: Sequence[str], loop: Loop, first: int) -> Value:
    return sum(parameters[name] * loop.column(first + i) for i, name in enumerate(names))
