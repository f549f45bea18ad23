"""How often each backtest rejects a right model, and a wrong one, at 5%.

Usage: python -m validation.backtests [TRAINING [REPLICATIONS]]

Each replication forecasts 250 days after the training days, by default 2,000.
The wrong model has Gaussian shocks.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import volbayes as vb
from validation import series

SIZE = 0.05


def replicate(model: vb.Model, training: int, seed: int) -> pd.Series:
    backtest = model.backtest(
        series.simulated(training + 250, 10_000 + seed), 250, seed=seed, n_jobs=1
    )
    p_values = backtest.tests.p_value
    rejected = (p_values <= SIZE).astype(float).where(p_values.notna())
    rejected["days that are exceptions"] = backtest.table.exception.mean()
    return rejected


def main(training: str = "2000", replications: str = "1000") -> bool:
    count = int(replications)
    right, wrong = (
        pd.DataFrame(
            Parallel(-1)(delayed(replicate)(model, int(training), seed) for seed in range(runs))
        )
        for model, runs in ((vb.Model(), count), (vb.Model(shocks=vb.Normal()), count // 4))
    )
    print("| Share | Right model | Its standard error | Wrong model |\n|---|---|---|---|")
    for name in right:
        shares = (right[name].mean(), right[name].sem(), wrong[name].mean())
        print(f"| {name} | {' | '.join(f'{x:.2%}' for x in shares)} |")
    return bool((right.mean() < SIZE + 2.5 * np.sqrt(SIZE * (1 - SIZE) / right.count())).all())


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
