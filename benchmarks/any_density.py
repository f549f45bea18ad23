"""Compare `sample` with emcee on plain Python densities: python -m benchmarks.any_density

Both sides call the same function one point at a time, with no gradient. All of our time counts,
from a start at zero. emcee gets its best case: its walkers start in the posterior, so it pays for
no warm-up. Its default stretch move and its differential-evolution move are both shown.
"""

import time
from collections.abc import Callable

import emcee
import numpy as np
from threadpoolctl import threadpool_limits

import volbayes as vb

SEEDS = 3
# emcee's estimate of the correlation time needs a chain some fifty times as long as that.
EMCEE_STEPS = {2: 2500, 10: 5000, 30: 10_000}

_rng = np.random.default_rng(0)
FEATURES = _rng.standard_normal((200, 30)) + 0.5 * _rng.standard_normal((200, 1))
LABELS = _rng.random(200) < 1 / (1 + np.exp(-FEATURES @ _rng.normal(0, 0.4, 30)))
MIXING = np.eye(30) + 0.2 * _rng.standard_normal((30, 30))
# Coaching effects in eight schools, and their standard errors (Rubin 1981).
EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def banana(x: np.ndarray) -> float:
    return -(x[0] ** 2) / 2 - (x[1] - x[0] ** 2 / 2) ** 2


def eight_schools(x: np.ndarray) -> float:
    mu, tau, z = x[0], np.exp(x[1]), x[2:]
    misfit = (EFFECTS - mu - tau * z) / ERRORS
    return -(misfit @ misfit + z @ z + mu**2 / 25) / 2 - np.log1p(tau**2 / 25) + x[1]


def logistic_regression(x: np.ndarray) -> float:
    scores = FEATURES @ x
    return scores @ LABELS - np.logaddexp(0, scores).sum() - x @ x / 8


def correlated_gumbels(x: np.ndarray) -> float:
    mixed = MIXING @ x
    return (mixed - np.exp(mixed)).sum()


def our_rate(density: Callable, dimension: int, seed: int) -> tuple[float, np.ndarray]:
    started = time.process_time()
    result = vb.sample(density, np.zeros(dimension), seed=seed)
    seconds = time.process_time() - started
    return result.converged * result.diagnostics.ess_bulk.min() / seconds, result.pooled()


def emcee_rate(density: Callable, posterior: np.ndarray, move: emcee.moves.Move) -> float:
    dimension = posterior.shape[1]
    walkers = max(32, 2 * dimension + 4)
    start = np.random.default_rng(0).permutation(np.unique(posterior, axis=0))[:walkers]
    sampler = emcee.EnsembleSampler(walkers, dimension, density, moves=move)
    state = emcee.State(start, random_state=np.random.RandomState(0).get_state())
    started = time.process_time()
    sampler.run_mcmc(state, EMCEE_STEPS[dimension])
    seconds = time.process_time() - started
    return walkers * sampler.iteration / sampler.get_autocorr_time(tol=0).max() / seconds


def main() -> None:
    print(f"{'lowest ESS per second':<36}{'volbayes':>10}{'emcee':>19}{'emcee DE':>19}")
    cases = {banana: 2, eight_schools: 10, logistic_regression: 30, correlated_gumbels: 30}
    for density, dimension in cases.items():
        rates, draws = zip(
            *(our_rate(density, dimension, seed) for seed in range(SEEDS)), strict=True
        )
        ours = np.median(rates)
        label = f"{density.__name__.replace('_', ' ')}, {dimension} dimensions"
        print(f"{label:<36}{ours:>10,.0f}", end="")
        for move in (emcee.moves.StretchMove(), emcee.moves.DEMove()):
            peer = emcee_rate(density, draws[0], move)
            print(f"{peer:>10,.0f}{ours / peer:>8.1f}x", end="")
        print(flush=True)


if __name__ == "__main__":
    # Idle BLAS threads spin, and would count as CPU time.
    with threadpool_limits(1):
        main()
