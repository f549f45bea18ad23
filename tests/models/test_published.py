import numpy as np
import pytest
from scipy import stats

import volbayes as vb
from tests import plain
from volbayes.mcmc.diagnostics import mcse_mean

PARAMS = plain.TYPICAL | {"phi[1]": 0.4, "omega": 0.4, "beta[1]": 0.5}
Y = vb.Model().simulate(PARAMS, 199, seed=1)
MODEL = vb.Model.as_published()


def test_the_priors_are_those_printed():
    sd, count = Y.std(), 400_000
    low = [Y.mean() - 5 * sd / 199, -1, 0, 0, 0, 0, 0.5, 0]
    high = [Y.mean() + 5 * sd / 199, 1, sd**2, 1, 1, 1, 1, 1]
    printed = np.random.default_rng(1).uniform(low, high, (count, 8))
    printed = printed[printed[:, 3:5].max(axis=1) + printed[:, 5] < 1]
    draws = MODEL.sample_prior(Y, ess=4000, seed=1).stacked()
    assert (draws[3:5] + draws[5]).max() < 1
    for level in (0.05, 0.5, 0.95):
        below = 1.0 * (draws < np.quantile(printed, level, axis=0)[:, None, None])
        assert (np.abs(below.mean(axis=(1, 2)) - level) < 4 * mcse_mean(below)).all()


def test_the_variance_starts_at_zero():
    expected = plain.log_likelihood(Y.to_numpy(), PARAMS, first="zero")
    assert MODEL.log_likelihood(Y, PARAMS) == pytest.approx(expected, rel=1e-10)


def test_a_subset_is_half_the_dates_run_as_if_consecutive():
    subsets = MODEL.posterior(Y).subsets(None, latent=False)
    dates = np.sort(np.random.default_rng(2).choice(199, 99, replace=False))
    y, vector = np.append(0.0, Y.to_numpy()[dates]), np.array(list(PARAMS.values()))

    def scaled(values):
        return 199 / 99 * plain.log_likelihood(y, dict(zip(PARAMS, values, strict=True)), "zero")

    slopes = [(scaled(vector + h) - scaled(vector - h)) / 2e-6 for h in np.eye(8) / 1e6]
    found = subsets.pick(1, np.random.default_rng(2))(vector[None])[0]
    np.testing.assert_allclose(found, slopes, rtol=1e-5)


def test_the_printed_algorithm_is_labelled_and_misses_the_posterior():
    with pytest.warns(vb.ConvergenceWarning, match="replication"):
        fit = MODEL.fit(Y, vb.SGHMC.as_published(draws=250), ess=10, seed=1)
    assert fit.shape == (4, 250)
    assert not fit.converged
    assert "replication" in fit.sampler
    assert (fit.draws["alpha_neg[1]"] + fit.draws["beta[1]"]).max() < 1
    found, exact = fit.summary().loc["phi[1]"], MODEL.fit(Y, seed=1).summary().loc["phi[1]"]
    # Skipping dates weakens the autocorrelation, and keeping a subset widens the draws.
    assert found["mean"] < exact["mean"] - exact.sd
    assert found.sd > 1.5 * exact.sd


def test_our_sghmc_samples_the_published_model():
    ours, exact = (MODEL.fit(Y, sampler, seed=1).summary() for sampler in ("sghmc", "auto"))
    assert (abs(ours["mean"] - exact["mean"]) / exact.sd).max() < 0.2


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (vb.Model(priors={"phi[1]": stats.norm(0, 1)}), Y, "flat default priors"),
        (vb.Model(priors={"phi[1]": 0.1}), Y, "flat default priors"),
        (vb.Model(variance=vb.GJR(1, 2)), Y, "flat default priors"),
        (vb.Model(shocks=vb.Normal()), Y, "mixture shocks"),
        (MODEL, Y / 1000, "diverges"),
    ],
)
def test_the_printed_algorithm_refuses_what_it_cannot_run(model, y, message):
    with pytest.raises(vb.DataError, match=message):
        model.fit(y, vb.SGHMC.as_published(), seed=1)
