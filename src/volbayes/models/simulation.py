"""Draws returns from a model, with a parameter vector in each lane."""

from typing import NamedTuple

import numpy as np

from volbayes.arrays import Array
from volbayes.errors import DataError
from volbayes.models.kernels import simulation_kernel
from volbayes.models.likelihood import Likelihood
from volbayes.models.recursion import Recursion

# Lanes times steps in one call: small enough for the cache, and for Ctrl-C.
_BLOCK_SIZE = 2**17
# A burn-in lasts this many mean-reversion times, within these bounds.
_BURN_IN_SPANS = 20
_BURN_IN_STEPS = (500, 200_000)


class Simulated(NamedTuple):
    """The first three have shape (steps, lanes)."""

    returns: Array
    mean: Array
    variance: Array
    state: Array


def block_length(lanes: int) -> int:
    """Return how many steps to simulate in one call."""
    return max(_BLOCK_SIZE // max(lanes, 8), 1)


def continue_paths(
    recursion: Recursion,
    vectors: Array,
    state: Array,
    shocks: Array,
    regressors: Array,
    first_variance: float,
    errors: Array | None = None,
) -> Simulated:
    """Run on from `state`, with `shocks` (steps, lanes) and `regressors` (columns, steps).

    `errors`, shaped like the shocks, are what rounding adds; the next h sees them too.
    """
    steps = len(shocks)
    if regressors.shape != (len(recursion.mean_x) + len(recursion.variance_x), steps):
        raise IndexError(f"Regressors of shape {regressors.shape} do not fit {steps} steps.")
    outputs, records = simulation_kernel(recursion, errors is not None)(
        np.hstack([vectors, state]),
        np.array([first_variance]),
        np.vstack([np.zeros(steps), regressors]),
        np.array([0, steps]),
        streams=shocks[None] if errors is None else np.stack([shocks, errors]),
    )
    return Simulated(records[0], records[1], records[2], outputs)


def simulate_series(
    recursion: Recursion,
    vectors: Array,
    regressors: Array,
    first_variance: float | None,
    rng: np.random.Generator,
) -> Array:
    """Return one series of a "given" start per vector, with shape (steps, vectors).

    With a first variance, the series is laid out as the likelihood reads it: `mean.lags` returns
    to condition on, and then that variance. Without one, it follows a burn-in.
    """
    parameters = recursion.named(list(vectors.T))
    steps, lags, burn_in = regressors.shape[1], recursion.mean.lags, 0
    if first_variance is None:
        first_variance, burn_in = _burn_in(recursion, vectors)
        usual = np.repeat(regressors.mean(axis=1, keepdims=True), burn_in, axis=1)
        regressors = np.hstack([usual, regressors])
    returns = np.empty((max(burn_in + steps, lags), len(vectors)))
    shocks = recursion.shocks.draw(parameters, rng, (lags, len(vectors)))
    returns[:lags] = parameters.get("mu", 0.0) + np.sqrt(first_variance) * shocks
    empty = Likelihood(recursion, np.zeros((1, 0)), np.array([first_variance]), np.zeros(3, int))
    state = empty.initial_state(vectors).copy()
    past = list(state.T[: recursion.mean.state_size])
    for observed in returns[:lags]:
        past = recursion.mean.advance(past, observed, np.zeros(len(vectors)))
    state[:, : len(past)] = np.reshape(past, (len(past), len(vectors))).T
    length = block_length(len(vectors))
    for start in range(lags, len(returns), length):
        block = returns[start : start + length]
        shocks = recursion.shocks.draw(parameters, rng, block.shape)
        x = regressors[:, start : start + length]
        block[:], _, _, state = continue_paths(recursion, vectors, state, shocks, x, first_variance)
    returns = returns[burn_in : burn_in + steps]
    if not np.isfinite(returns).all():
        raise DataError(
            "The simulated series overflowed: these parameters make the mean or the variance "
            "explode. Lower the persistence or the autoregressive coefficients."
        )
    return returns


def _burn_in(recursion: Recursion, vectors: Array) -> tuple[float, int]:
    """Return a variance to start from, and the steps that it takes to forget it."""
    parameters = recursion.named(list(vectors.T))
    persistence = recursion.variance.persistence(parameters, recursion.shocks)
    gap = np.where(persistence < 1, 1 - persistence, 1.0)
    variance = recursion.variance.to_variance(parameters, parameters["omega"] / gap)
    slowest = min(
        gap.min(),
        *(1 - np.abs(parameters[x]).max() for x in recursion.mean.supports if x != "mu"),
        1.0,
    )
    steps = np.clip(_BURN_IN_SPANS / max(slowest, 1e-9), *_BURN_IN_STEPS)
    return float(np.median(variance)), int(steps)
