import numpy as np
import pytest

import volbayes as vb


def normal(x):
    return -np.vecdot(x, x) / 2


def verdict_on(log_density, initial, sampler, **options):
    with pytest.warns(vb.ConvergenceWarning) as caught:
        result = vb.sample(log_density, initial, sampler, batch=True, seed=1, **options)
    assert not result.converged and [str(warning.message) for warning in caught] == [result.verdict]
    return result.verdict


def test_too_few_draws():
    assert "Take more draws" in verdict_on(normal, [0], "metropolis", draws=400)
    assert "too short to judge" in verdict_on(normal, [0], "metropolis", draws=2)


def test_steps_too_long_and_too_short():
    assert "steps are too long" in verdict_on(normal, [0], vb.Metropolis(300.0), draws=4000)
    assert "steps are too short" in verdict_on(normal, [0], vb.Metropolis(0.01), draws=4000)


def test_chains_that_start_together_and_never_move():
    verdict = verdict_on(normal, np.zeros((4, 3)), vb.Metropolis(1e9), draws=4000)
    assert "Not converged" in verdict and "too long" in verdict


@pytest.mark.parametrize("sampler", ["auto", "hmc", "metropolis"])
def test_an_improper_density_drifts(sampler):
    verdict = verdict_on(lambda x: normal(x[:, :1]), [0, 0], sampler)
    assert "x[1] drifts off" in verdict and "improper" in verdict


def test_a_funnel_makes_trajectories_diverge():
    def funnel(x):
        return -(x[:, 0] ** 2) / 18 + normal(x[:, 1:]) * np.exp(-x[:, 0]) - x[:, 0]

    verdict = verdict_on(funnel, np.zeros(3), vb.HMC(step_size=0.5), draws=2000, warmup=200)
    assert "trajectories diverged" in verdict and "non-centred" in verdict
