"""Whether every variance and shock law converges, and whether `compare` finds the true model.

Usage: python -m validation.family [converge] [compare]
"""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd

import volbayes as vb
from validation import series

VARIANCES = [vb.GARCH, vb.GJR, vb.EGARCH, vb.APARCH]
LAWS = [vb.Normal, vb.NormalMixture, vb.StudentT, vb.SkewT, vb.GED]
# Windows of each length.
WINDOWS = {250: 12, 5000: 4}
CURRENCIES = ("USD", "GBP", "JPY", "CHF", "AUD", "NOK", "ZAR", "KRW", "HUF", "SGD")
SIMULATIONS, SIMULATED_RETURNS, LEAST_SHARE = 48, 1000, 0.9

TRUE_VARIANCES = {
    vb.GARCH: {"omega": 0.03, "alpha[1]": 0.1, "beta[1]": 0.87},
    vb.GJR: {"omega": 0.03, "alpha_pos[1]": 0.03, "alpha_neg[1]": 0.15, "beta[1]": 0.87},
    vb.EGARCH: {"omega": 0.0, "alpha[1]": 0.15, "gamma[1]": -0.1, "beta[1]": 0.96},
    vb.APARCH: {"omega": 0.03, "alpha[1]": 0.09, "gamma[1]": 0.5, "beta[1]": 0.89, "delta": 1.3},
}
TRUE_LAWS = {
    vb.Normal: {},
    vb.NormalMixture: {"calm_prob": 0.85, "calm_ratio": 0.25},
    vb.StudentT: {"nu": 6.0},
    vb.SkewT: {"nu": 6.0, "skew": -0.2},
}


def windows(size: int, rng: np.random.Generator) -> dict[str, pd.Series]:
    rates = {name: series.percent_returns(series.ecb_rates()[name]) for name in CURRENCIES}
    whole = rates | dict(series.market_returns())
    chosen = {}
    for name in rng.choice(list(whole), WINDOWS[size], replace=False):
        start = rng.integers(len(whole[name]) - size + 1)
        chosen[f"{name} from row {start}"] = whole[name].iloc[start : start + size]
    return chosen


def converge() -> bool:
    rng, failures = np.random.default_rng(1), 0
    for order, size in product((1, 2), WINDOWS):
        cases, count = windows(size, rng), 0
        for variance, law, (name, y) in product(VARIANCES, LAWS, cases.items()):
            fit = vb.Model(vb.AR(1), variance(order, order), law()).fit(y, seed=1)
            count += fit.converged
            if not fit.converged:
                failures += 1
                print(f"  {fit.model}, {name}: {fit.verdict}")
        total = len(VARIANCES) * len(LAWS) * len(cases)
        print(
            f"Orders ({order}, {order}), {size:,} returns: {count} of {total} converge", flush=True
        )
    return not failures


def compare() -> bool:
    truths, firsts, close = list(product(TRUE_VARIANCES, TRUE_LAWS)), 0, 0
    for seed in range(SIMULATIONS):
        variance, law = truths[seed % len(truths)]
        model = vb.Model(vb.AR(1), variance(1, 1), law())
        params = {"mu": 0.04, "phi[1]": 0.05} | TRUE_VARIANCES[variance] | TRUE_LAWS[law]
        table = vb.compare(model.simulate(params, SIMULATED_RETURNS, seed), seed=seed)
        row = table.loc[str(model)]
        firsts += row["difference"] == 0
        close += -row["difference"] <= 2 * row["difference_se"]
    print(
        f"Among the default grid, on {SIMULATED_RETURNS:,} returns, the true model is first in "
        f"{firsts} of {SIMULATIONS} simulations, and within two standard errors in {close}."
    )
    return close >= LEAST_SHARE * SIMULATIONS


if __name__ == "__main__":
    warnings.simplefilter("ignore", vb.ConvergenceWarning)
    checks = {"converge": converge, "compare": compare}
    passed = [checks[name]() for name in sys.argv[1:] or checks]
    sys.exit(not all(passed))
