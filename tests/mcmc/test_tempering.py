import numpy as np
import pytest

import volbayes as vb


def two_modes(x, narrow=1.0):
    """A quarter of the mass at the origin, and the rest 17 away along the first axis."""
    near = np.log(0.25) - np.vecdot(x, x) / 2
    offsets = (x - 17 * np.eye(x.shape[1])[0]) / narrow
    far = np.log(0.75) - np.vecdot(offsets, offsets) / 2 - x.shape[1] * np.log(narrow)
    return np.logaddexp(near, far)


@pytest.mark.parametrize(("dimension", "narrow"), [(1, 1.0), (2, 1.0), (3, 0.5)])
def test_tempering_weighs_distant_modes_from_a_start_in_the_smaller(dimension, narrow):
    result = vb.sample(
        lambda x: two_modes(x, narrow), np.zeros(dimension), "tempering", batch=True, seed=1
    )
    far = result.expectation(lambda draws: draws["x[0]"] > 8.5)
    assert result.converged and abs(far.value - 0.75) < min(0.05, 4 * far.mcse)
    rates, temperatures = (np.array(result.statistics[k]) for k in ("swap_rates", "temperatures"))
    assert len(rates) == len(temperatures) - 1 and np.ptp(rates) < 0.2 and rates.min() > 0.35
    assert temperatures[0] == 1 and temperatures[-1] == pytest.approx(1000)


def test_a_ladder_that_passes_nothing_is_not_converged():
    with pytest.warns(vb.ConvergenceWarning, match="came down the ladder.*more rungs"):
        sampler = vb.Tempering(hottest=1e6, rungs=2)
        vb.sample(two_modes, np.zeros(4), sampler, batch=True, warmup=400, draws=2000, seed=1)


def test_a_random_walk_in_both_modes_points_to_tempering():
    starts = [[0], [0], [17], [17]]
    with pytest.warns(vb.ConvergenceWarning, match=r"different modes of x\[0\].*tempering"):
        vb.sample(two_modes, starts, vb.Metropolis(1.0), batch=True, draws=4000, seed=1)
