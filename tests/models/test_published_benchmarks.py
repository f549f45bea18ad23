"""Published estimates and posteriors, each under its own conventions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import volbayes as vb


def benchmark(folder, name):
    return json.loads((folder / "published_benchmarks.json").read_text())[name]


def returns(folder, name):
    return pd.read_csv(folder / name)["return_pct"].to_numpy()


def assert_same_posterior(fit, means, sds):
    summary = fit.summary()
    assert fit.converged
    assert np.abs((summary["mean"] - means) / sds).max() < 0.1
    assert np.abs(summary["sd"] / sds - 1).max() < 0.1


def test_fiorentini_calzolari_and_panattoni(data_folder):
    case = benchmark(data_folder, "fcp_garch11")
    model = vb.Model(vb.Constant(), vb.GARCH(1, 1), vb.Normal(), initial_variance="residual")
    found, published = model.mle(returns(data_folder, "dem2gbp.csv")), case["published"]
    assert found.params.tolist() == pytest.approx(published["estimate"], rel=2e-5)
    assert found.standard_errors.tolist() == pytest.approx(published["se_hessian"], rel=1e-4)
    assert found.robust_standard_errors.tolist() == pytest.approx(published["se_qmle"], rel=1e-4)
    assert found.log_likelihood == pytest.approx(case["computed_here"]["same convention"]["loglik"])


def test_laurent(data_folder):
    published = benchmark(data_folder, "laurent_aparch11")["published"]
    model = vb.Model(vb.Constant(), vb.APARCH(1, 1), vb.Normal(), initial_variance="residual")
    found = model.mle(returns(data_folder, "nikkei.csv"))
    assert found.params.tolist() == pytest.approx(published["estimate"], rel=2e-4)
    # With delta below 2 the curvature in mu is rough, so its error depends on the method.
    assert found.standard_errors["mu"] == pytest.approx(published["se_hessian"][0], rel=0.05)
    assert found.standard_errors.tolist()[1:] == pytest.approx(published["se_hessian"][1:], 3e-3)


def test_bayesgarch(data_folder):
    truth = benchmark(data_folder, "bayesgarch_rjournal_2010")["computed_here"]
    vague = dict.fromkeys(["omega", "alpha[1]", "beta[1]"], stats.norm(0, 1000**0.5))
    model = vb.Model(
        vb.Zero(),
        vb.GARCH(1, 1),
        vb.StudentT(),
        priors=vague | {"nu": stats.expon(2, 100)},
        stationary=False,
        initial_variance="zero",
    )
    fit = model.fit(returns(data_folder, "dem2gbp.csv")[:750], ess=10_000, seed=1)
    assert_same_posterior(fit, truth["mean"], truth["sd"])


def test_posteriordb_garch11(data_folder):
    case = json.loads((data_folder / "posteriordb_garch11.json").read_text())
    first = case["data"]["sigma1"] ** 2
    model = vb.Model(vb.Constant(), vb.GARCH(1, 1), vb.Normal(), initial_variance=first)
    fit = model.fit(case["data"]["y"], ess=10_000, seed=1)
    truth = pd.DataFrame(case["reference"])
    assert_same_posterior(fit, truth.loc["mean"].to_numpy(), truth.loc["sd"].to_numpy())
