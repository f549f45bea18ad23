"""Log-likelihoods against those of `arch`, from its own recursions and densities.

Three of its conventions differ. It starts from a backcast, it clamps the variance, and it centres
EGARCH's size term with the Gaussian E|z| under every law.
"""

import math

import numpy as np
import pytest

import volbayes as vb

arch = pytest.importorskip("arch.univariate")

RNG = np.random.default_rng(5)
X = RNG.normal(size=(600, 2))
Y = 0.05 + RNG.standard_t(6, 600) * np.exp(np.sin(np.arange(600) / 40) / 2) + 0.2 * X[:, 0]

LAWS = {
    "normal": (vb.Normal(), arch.Normal(), {}),
    "t": (vb.StudentT(), arch.StudentsT(), {"nu": 5.5}),
    "skew-t": (vb.SkewT(), arch.SkewStudent(), {"nu": 6.5, "skew": -0.25}),
    "GED": (vb.GED(), arch.GeneralizedError(), {"shape": 1.3}),
}


def lagged(name, values):
    return {f"{name}[{lag}]": value for lag, value in enumerate(values, 1)}


def variance_pair(kind, p, q, law, shape):
    """Return both packages' variances, each followed by its parameters."""
    alpha, gamma, beta = [0.07, 0.04][:p], [0.09, -0.02][:p], [0.55, 0.25][:q]
    ours, omega = {"omega": 0.1} | lagged("beta", beta), 0.1
    if kind == "GARCH":
        ours |= lagged("alpha", alpha)
        return vb.GARCH(p, q), ours, arch.GARCH(p, 0, q), [omega, *alpha, *beta]
    theirs = [*alpha, *gamma, *beta]
    if kind == "GJR":
        ours |= lagged("alpha_pos", alpha) | lagged("alpha_neg", np.add(alpha, gamma))
        return vb.GJR(p, q), ours, arch.GARCH(p, p, q), [omega, *theirs]
    ours |= lagged("alpha", alpha) | lagged("gamma", gamma)
    if kind == "APARCH":
        return vb.APARCH(p, q), ours | {"delta": 1.4}, arch.APARCH(p, p, q), [omega, *theirs, 1.4]
    mean_absolute = -2 * law.partial_moment(1, 0.0, list(shape.values()))
    omega += sum(alpha) * (math.sqrt(2 / math.pi) - mean_absolute)
    return vb.EGARCH(p, q), ours, arch.EGARCH(p, p, q), [omega, *theirs]


def variances_from(process, params, residuals, first):
    """Run arch's recursion unclamped, but for its first values, which its bounds pin to `first`."""
    bounds = np.tile([1e-300, 1e300], (len(residuals), 1))
    memory = max(process.p, process.q)
    bounds[:memory] = first, 1e300
    # A backcast this small leaves the first values below their floor.
    backcast = -50.0 if isinstance(process, arch.EGARCH) else 1e-12
    variances = np.empty(len(residuals))
    process.compute_variance(np.array(params), residuals, variances, backcast, bounds)
    assert variances[:memory] == pytest.approx(first)
    return variances


def both_log_likelihoods(kind, orders, law, lags=1, x=None):
    shocks, distribution, shape = LAWS[law]
    variance, params, process, theirs = variance_pair(kind, *orders, distribution, shape)
    mu, phi, slopes = 0.06, [0.15, -0.1][: lags or 0], [] if x is None else [0.2, -0.05]
    if lags is None:
        mean, their_mean, coefficients = vb.Zero(), arch.ZeroMean(Y, rescale=False), []
    else:
        mean, their_mean = vb.AR(lags), arch.ARX(Y, x, lags=lags or None, rescale=False)
        coefficients = [mu * (1 - sum(phi)), *phi, *slopes]
        params |= {"mu": mu} | lagged("phi", phi) | lagged("mean_x", slopes)
    residuals = np.asarray(their_mean.fix([*coefficients, 1.0]).resid)[len(phi) :].copy()
    variances = variances_from(process, theirs, residuals, Y.var(ddof=1))
    return (
        vb.Model(mean, variance, shocks).log_likelihood(Y, params | shape, mean_x=x),
        distribution.loglikelihood(list(shape.values()), residuals, variances),
    )


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("kind", ["GARCH", "GJR", "EGARCH", "APARCH"])
def test_every_variance_with_every_law(kind, law):
    ours, theirs = both_log_likelihoods(kind, (1, 1), law)
    assert ours == pytest.approx(theirs, abs=1e-8)


@pytest.mark.parametrize("orders", [(2, 2), (2, 0), (1, 2)], ids=str)
@pytest.mark.parametrize("kind", ["GARCH", "GJR", "EGARCH", "APARCH"])
def test_other_orders(kind, orders):
    ours, theirs = both_log_likelihoods(kind, orders, "t")
    assert ours == pytest.approx(theirs, abs=1e-8)


@pytest.mark.parametrize(("lags", "x"), [(None, None), (0, None), (2, None), (0, X), (2, X)])
def test_other_means_and_regressors(lags, x):
    ours, theirs = both_log_likelihoods("GJR", (1, 1), "normal", lags, x)
    assert ours == pytest.approx(theirs, abs=1e-8)


def test_a_whole_arch_model_given_its_first_variance():
    fixed = arch.arch_model(Y, o=1, dist="t").fix([0.06, 0.1, 0.07, 0.09, 0.8, 5.5])
    first = fixed.conditional_volatility[0] ** 2
    params = {"mu": 0.06, "omega": 0.1, "alpha_pos[1]": 0.07, "alpha_neg[1]": 0.16}
    model = vb.Model(vb.Constant(), vb.GJR(), vb.StudentT(), initial_variance=first)
    ours = model.log_likelihood(Y, params | {"beta[1]": 0.8, "nu": 5.5})
    assert ours == pytest.approx(fixed.loglikelihood, abs=1e-8)
