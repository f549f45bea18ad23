import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from volbayes.mcmc import diagnostics
from volbayes.mcmc.ranks import normal_scores, sort_rows

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import arviz


def autoregression(seed, correlation, shape):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)


@given(
    seed=st.integers(0, 10_000),
    chains=st.integers(2, 5),
    length=st.one_of(st.integers(8, 40), st.integers(41, 900)),
    correlation=st.sampled_from([-0.8, 0.0, 0.5, 0.9, 0.995]),
    offset=st.sampled_from([0.0, 0.3, 3.0]),
)
def test_diagnostics_equal_arviz(seed, chains, length, correlation, offset):
    draws = autoregression(seed, correlation, (3, chains, length))
    draws += offset * np.arange(chains)[:, None]
    draws[1] = np.round(draws[1] * 8) / 8
    draws[2] = np.exp(draws[2])
    found = diagnostics.diagnose(draws)
    for ours, theirs in [
        (found.ess_bulk, lambda x: arviz.ess(x, method="bulk")),
        (found.ess_tail, lambda x: arviz.ess(x, method="tail", prob=(0.05, 0.95))),
        (found.r_hat, arviz.rhat),
        (diagnostics.mcse_mean(draws), arviz.mcse),
    ]:
        with np.errstate(all="ignore"):
            expected = np.array([np.squeeze(theirs(quantity)) for quantity in draws])
        # Where no chain moves, R-hat is a ratio of rounding errors.
        defined = expected < 1e6
        np.testing.assert_allclose(ours[defined], expected[defined], rtol=1e-7)


@pytest.mark.parametrize("count", [2, 7, 300_001])
def test_normal_scores_equal_scipy(count):
    rows = np.random.default_rng(count).standard_normal((2, count))
    rows[1] = rows[1].round()
    expected = stats.norm.ppf((stats.rankdata(rows, axis=1) - 3 / 8) / (count + 1 / 4))
    np.testing.assert_allclose(normal_scores(*sort_rows(rows)), expected, atol=1e-9)


@pytest.mark.parametrize("value", [0.0, 0.1, -1e300])
def test_a_constant_raises_no_alarm(value):
    draws = np.full((1, 4, 501), value)
    assert diagnostics.diagnose(draws).meets(2000)
    assert diagnostics.ess_mean(draws) == 2000


def test_chains_stuck_at_different_values_raise_the_alarm():
    assert diagnostics.diagnose(np.arange(4.0).repeat(100).reshape(1, 4, 100)).r_hat > 100


def test_missing_values_and_short_chains_never_meet_the_targets():
    draws = autoregression(0, 0.0, (1, 4, 500))
    assert diagnostics.diagnose(draws).meets(1)
    assert not diagnostics.diagnose(draws[:, :, :3]).meets(1)
    draws[0, 1, 7] = np.nan
    assert not diagnostics.diagnose(draws).meets(1)


def test_the_unit_does_not_matter():
    draws = autoregression(0, 0.5, (1, 4, 500))
    for unit in (1e-200, 1e200):
        np.testing.assert_allclose(diagnostics.ess_mean(draws * unit), diagnostics.ess_mean(draws))


def test_errors_and_autocorrelations_match_the_theory_of_an_autoregression():
    draws = autoregression(1, 0.8, (30, 4, 5000))
    true_error = np.sqrt((1 + 0.8) / (1 - 0.8) / 20_000)
    for errors in (diagnostics.mcse_mean(draws), diagnostics.mcse_batch_means(draws)):
        assert abs(errors.mean() - true_error) < 4 * stats.sem(errors)
    correlations = diagnostics.autocorrelation(draws, 5)[:, 1:]
    assert np.all(
        np.abs(correlations.mean(axis=0) - 0.8 ** np.arange(1, 6)) < 4 * stats.sem(correlations)
    )
