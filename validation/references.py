"""Compares a sampler's posterior with a reference, over many seeds.

Usage: python -m validation.references [SAMPLER [SEEDS]]

The references are Stan's where they are at hand. For the hard cases they are long runs of our
HMC, or of tempering where there are two modes. Neither shares a proposal with `auto`.
"""

import json
import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import volbayes as vb
from validation import series

REFERENCE_ESS = {"hmc": 40_000, "tempering": 8_000}


def describe(draws: pd.DataFrame) -> pd.DataFrame:
    spread = draws.quantile(0.75) - draws.quantile(0.25)
    return pd.DataFrame({"mean": draws.mean(), "sd": draws.std(), "interquartile_range": spread})


def cases() -> Iterator[tuple[str, pd.Series, pd.DataFrame]]:
    if folder := series.data_folder():
        stan = json.loads((folder / "reference_posteriors.json").read_text())["cases"]
        for name, y in series.reference_cases(folder).items():
            yield name, y, pd.DataFrame(stan[name]["parameters"]).T
    else:
        print("Stan's references are skipped: set VOLBAYES_DATA to their folder.", file=sys.stderr)
    for name, y in series.hard_cases().items():
        sampler = "tempering" if name == "two modes" else "hmc"
        fit = vb.Model().fit(y, sampler=sampler, ess=REFERENCE_ESS[sampler], seed=0)
        assert fit.converged, f"{name}: {fit.verdict}"
        reference = describe(pd.DataFrame(fit.parameters))
        yield name, y, reference
        for unit in (1e-8, 1e8) if name == "60 observations" else ():
            factors = pd.Series({"mu": unit, "omega": unit**2}).reindex(fit.names, fill_value=1)
            yield f"{name} × {unit:g}", y * unit, reference.mul(factors, axis=0)


def compare(y: pd.Series, reference: pd.DataFrame, sampler: str, seeds: int) -> list[float]:
    """Return the shares of runs converged and close, and the pooled errors in mean and sd."""
    fits = [vb.Model().fit(y, sampler=sampler, seed=seed) for seed in range(1, seeds + 1)]
    draws = [pd.DataFrame(fit.parameters) for fit in fits]
    runs = [describe(x) for x in draws]
    close = [
        (abs(run["mean"] - reference["mean"]) < 0.15 * reference.sd).all()
        and (abs(run.interquartile_range / reference.interquartile_range - 1) < 0.2).all()
        for run in runs
    ]
    # Each run counts equally, however many draws it took.
    mean = sum(run["mean"] for run in runs) / seeds
    sd = np.sqrt(sum(run.sd**2 + (run["mean"] - mean) ** 2 for run in runs) / seeds)
    return [
        float(np.mean([fit.converged for fit in fits])),
        float(np.mean(close)),
        float((abs(mean - reference["mean"]) / reference.sd).max()),
        float(abs(sd / reference.sd - 1).max()),
    ]


def main(sampler: str = "auto", seeds: str = "100") -> bool:
    warnings.simplefilter("ignore", vb.ConvergenceWarning)
    print("| Series | Converged | Close | Pooled mean, off by (sd) | Pooled sd, off by |")
    print("|---|---|---|---|---|")
    passed = True
    for name, y, reference in cases():
        converged, close, mean, sd = compare(y, reference, sampler, int(seeds))
        print(f"| {name} | {converged:.0%} | {close:.0%} | {mean:.3f} | {sd:.1%} |", flush=True)
        passed &= converged == 1 and close >= 0.99 and mean < 0.04 and sd < 0.07
    return passed


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
