"""Persistence, default priors and convergence, for each variance with each shock law."""

import numpy as np
import pytest
from scipy import stats

import volbayes as vb

LAWS = [
    (vb.Normal(), {}),
    (vb.NormalMixture(), {"calm_prob": 0.8, "calm_ratio": 0.3}),
    (vb.StudentT(), {"nu": 7.0}),
    (vb.SkewT(), {"nu": 7.0, "skew": -0.6}),
    (vb.SkewT(), {"nu": 9.0, "skew": 0.4}),
    (vb.GED(), {"shape": 1.1}),
]
SHARED = {"omega": 0.1, "beta[1]": 0.5, "beta[2]": 0.2}
ALPHAS = {"alpha[1]": 0.1, "alpha[2]": 0.05}
GAMMAS = {"gamma[1]": 0.6, "gamma[2]": -0.2}
SIGNED = {"alpha_pos[1]": 0.01, "alpha_pos[2]": 0.03, "alpha_neg[1]": 0.2, "alpha_neg[2]": 0.05}
# Each variance, with what a shock z at lag j adds to a level of one, written out plainly.
VARIANCES = [
    (vb.GARCH(2, 2), ALPHAS, lambda z, j: ALPHAS[f"alpha[{j}]"] * z**2),
    (
        vb.GJR(2, 2),
        SIGNED,
        lambda z, j: np.where(z < 0, SIGNED[f"alpha_neg[{j}]"], SIGNED[f"alpha_pos[{j}]"]) * z**2,
    ),
    (
        vb.APARCH(2, 2),
        ALPHAS | GAMMAS | {"delta": 1.3},
        lambda z, j: ALPHAS[f"alpha[{j}]"] * (np.abs(z) - GAMMAS[f"gamma[{j}]"] * z) ** 1.3,
    ),
]
Z, STEP = np.linspace(-200, 200, 400_001, retstep=True)
Y = vb.demo_returns("JPY")


def mean_of(values, law, params):
    return values @ np.exp(law.log_density(params, Z, 1.0)) * STEP


@pytest.mark.parametrize(("law", "shape"), LAWS, ids=str)
@pytest.mark.parametrize(("variance", "own", "news"), VARIANCES, ids=["GARCH", "GJR", "APARCH"])
def test_persistence_is_the_expected_share_that_remains(variance, own, news, law, shape):
    truth = 0.7 + mean_of(news(Z, 1) + news(Z, 2), law, shape)
    assert variance.persistence(SHARED | own | shape, law) == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize(("law", "shape"), LAWS, ids=str)
def test_egarchs_news_averages_zero_so_the_betas_are_its_persistence(law, shape):
    variance, params = vb.EGARCH(2, 2), SHARED | ALPHAS | GAMMAS | shape
    assert mean_of(variance.news(params, law, 1, 3 * Z, 9.0), law, shape) == pytest.approx(
        0, abs=1e-6
    )
    assert variance.persistence(params, law) == pytest.approx(0.7)


def test_a_simulated_level_averages_what_the_persistence_implies():
    (variance, own, _), (law, shape) = VARIANCES[2], LAWS[3]
    params = SHARED | own | shape
    y = vb.Model(vb.Zero(), variance, law).simulate(params, 400_000, seed=1).to_numpy()
    batches = (np.abs(y) ** 1.3).reshape(100, -1).mean(axis=1) / mean_of(abs(Z) ** 1.3, law, shape)
    implied = params["omega"] / (1 - variance.persistence(params, law))
    assert abs(batches.mean() - implied) < 4 * stats.sem(batches)


def test_egarchs_default_prior_is_as_documented():
    model = vb.Model(vb.Zero(), vb.EGARCH(2, 2), vb.Normal())
    found = {k: x.ravel() for k, x in model.sample_prior(Y, ess=8000, seed=1).draws.items()}
    size, room = found["alpha[1]"] + found["alpha[2]"], 1 - found["beta[1]"] - found["beta[2]"]
    pull = np.sqrt(room**2 + size**2 / (2 * np.pi) + 1e-4)
    uniforms = [
        stats.beta.cdf(size, 2, 3),
        (found["gamma[1]"] + found["gamma[2]"] + 1) / 2,
        (found["alpha[2]"] + 1) / 2,
        stats.beta.cdf(found["beta[2]"], 1, 8),
        found["beta[1]"] / (1 - found["beta[2]"]),
        0.5 + (found["omega"] - room * np.log(Y.var())) / (20 * pull),
    ]
    assert stats.kstest(uniforms, "uniform", axis=1).statistic.max() < 2 / 8000**0.5


def test_without_stationarity_delta_may_pass_nu():
    model = vb.Model(vb.Zero(), vb.APARCH(), vb.StudentT(), priors={"nu": 2.5}, stationary=False)
    delta = model.sample_prior(Y, ess=8000, seed=1).draws["delta"].ravel()
    assert stats.kstest(delta, stats.beta(4, 5, scale=4).cdf).statistic < 2 / 8000**0.5


@pytest.mark.parametrize(
    ("variance", "law", "returns"),
    [
        (vb.EGARCH(2, 2), vb.Normal(), Y[:250]),
        (vb.APARCH(2, 2), vb.SkewT(), Y[1000:1250]),
        (vb.GJR(2, 2), vb.GED(), Y),
    ],
    ids=["EGARCH", "APARCH", "GJR"],
)
def test_second_orders_converge_by_default(variance, law, returns):
    assert vb.Model(vb.AR(1), variance, law).fit(returns, seed=1).converged


@pytest.mark.parametrize(("law", "shape"), [LAWS[2], LAWS[5]], ids=["t", "GED"])
def test_rounded_prices_leave_the_volatility_and_the_shape_as_they_were(law, shape):
    model = vb.Model(vb.Constant(), vb.GARCH(), law)
    params = {"mu": 0.0, "omega": 0.05, "alpha[1]": 0.1, "beta[1]": 0.85} | shape
    exact = model.simulate(params, 3000, seed=3).to_numpy()
    rounded = np.diff(np.round(np.cumsum(exact) / 0.4) * 0.4, prepend=0.0)
    truth, fit = model.fit(exact, seed=1), model.fit(rounded, seed=1)
    assert np.mean(rounded == 0) > 0.15
    assert fit.converged
    ratios = fit.conditional()["volatility"] / truth.conditional()["volatility"]
    assert ratios.median() == pytest.approx(1, abs=0.03)
    before, after = (x.summary().loc[next(iter(shape))] for x in (truth, fit))
    assert abs(after["mean"] - before["mean"]) < 3 * before["sd"]
