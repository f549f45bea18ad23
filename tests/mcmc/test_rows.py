"""SGHMC on a user's minibatch gradient, against the conjugate posterior of a regression."""

import numpy as np
import pytest
from scipy import stats

from volbayes import SGHMC, DataError, sample
from volbayes.mcmc.diagnostics import mcse_mean

COUNT = 1001
X = np.random.default_rng(1).standard_t(4, COUNT)
Y = 2 * X + np.random.default_rng(2).normal(0, 0.5, COUNT)
OPTIONS = {"constraints": {"variance": "positive"}, "observations": COUNT, "seed": 1}
START = {"slope": 0.0, "variance": 1.0}


def log_density(x):
    """Flat on the slope, and 1 / variance."""
    slope, variance = x.T
    misfit = Y @ Y - 2 * slope * (X @ Y) + slope**2 * (X @ X)
    return -(COUNT / 2 + 1) * np.log(variance) - misfit / (2 * variance)


def estimate(x, rows):
    slope, variance = x
    errors, scale = Y[rows] - slope * X[rows], COUNT / len(rows)
    spread = scale * errors @ errors / (2 * variance) - (COUNT / 2 + 1)
    return np.array([scale * errors @ X[rows], spread]) / variance


@pytest.mark.parametrize("batch", [False, True])
def test_minibatches_give_the_conjugate_posterior(batch):
    sizes = []

    def counted(x, rows):
        sizes.append(len(rows))
        return estimate(x, rows)

    settings = SGHMC(batch_size=100)
    result = sample(
        log_density, START, settings, minibatch_gradient=counted, batch=batch, **OPTIONS
    )
    centre = X @ Y / (X @ X)
    misfit = np.sum((Y - centre * X) ** 2)
    laws = [
        stats.t(COUNT - 1, centre, np.sqrt(misfit / (COUNT - 1) / (X @ X))),
        stats.invgamma((COUNT - 1) / 2, scale=misfit / 2),
    ]
    assert result.converged
    assert np.median(sizes) <= 100
    for draws, law in zip(result.stacked(), laws, strict=True):
        below = 1.0 * (draws < law.ppf([0.1, 0.5, 0.9])[:, None, None])
        assert (np.abs(below.mean(axis=(1, 2)) - [0.1, 0.5, 0.9]) < 4 * mcse_mean(below)).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"minibatch_gradient": lambda x, r: estimate(x, r) * len(r) / COUNT}, "does not average"),
        ({"minibatch_gradient": lambda x, r: -estimate(x, r)}, "disagrees with log_density"),
        ({"minibatch_gradient": lambda x, r: 1.0}, "minibatch_gradient must return 2 numbers"),
        ({"minibatch_gradient": 3}, "must be a function"),
        ({"minibatch_gradient": None}, "observations"),
        ({"observations": None}, "observations"),
        ({"sampler": "auto"}, 'only sampler="sghmc"'),
    ],
)
def test_a_wrong_minibatch_gradient_is_refused(changes, message):
    options = OPTIONS | {"sampler": "sghmc", "minibatch_gradient": estimate} | changes
    with pytest.raises(DataError, match=message):
        sample(log_density, START, **options)
