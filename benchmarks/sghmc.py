"""SGHMC beside our exact samplers, on one core: python -m benchmarks.sghmc [SECTION ...]

The sections are steps, million, griddy, lengths, memory and minutes; by default, all.
"""

import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

import volbayes as vb
from benchmarks.timing import one_core, peak_megabytes, seconds, table
from validation import series
from validation.references import describe
from volbayes.mcmc.sampler import Sampler, Setup

Rows = Iterator[list[object]]
Run = tuple[vb.Fit, float]


@cache
def simulated(count: int) -> np.ndarray:
    return series.simulated(count, 11).to_numpy()


def timed(y: np.ndarray, sampler: str | Sampler, seed: int = 1, **fixed: int) -> Run:
    """Return a fit and its time, with set-up but without compilation."""
    compile_for(sampler)
    started = time.perf_counter()
    fit = vb.Model().fit(y, sampler, seed=seed, n_jobs=1, **fixed)
    elapsed = time.perf_counter() - started
    if not (fit.converged or fixed):
        print(f"{sampler} on {len(y):,} observations: {fit.verdict}", file=sys.stderr)
    return fit, elapsed


@cache
def compile_for(sampler: str | Sampler) -> None:
    vb.Model().fit(simulated(199), sampler, draws=8, warmup=1, seed=1)


def speed(fit: vb.Fit, elapsed: float) -> float:
    return fit.diagnostics.ess_bulk.min() / elapsed


def errors(fit: vb.Fit, exact: vb.Fit) -> list[float]:
    """Return the largest error of a mean, in sds, and of an interquartile range, in percent."""
    found, truth = (describe(pd.DataFrame(x.parameters)) for x in (fit, exact))
    spreads = found.interquartile_range / truth.interquartile_range
    return [(abs(found["mean"] - truth["mean"]) / truth.sd).max(), 100 * abs(spreads - 1).max()]


def steps() -> None:
    sizes, draws = (10_000, 1_000_000), 20
    targets = [vb.Model().posterior(simulated(count), n_jobs=1) for count in sizes]
    chains = [vb.SGHMC().start(target, Setup(np.random.default_rng(1))) for target in targets]
    times = seconds(*(lambda x=x: x.advance(draws) for x in chains), repeats=9)
    tuned = [x.statistics() for x in chains]
    times /= [draws * x["steps"] * x["lanes"] / 1e6 for x in tuned]
    rows = [
        [f"{count:,}", x["batch_size"], x["lead_in"], each, each / times[0]]
        for count, x, each in zip(sizes, tuned, times, strict=True)
    ]
    table("One step of one chain", ["Observations", "Window", "Lead-in", "µs", "Ratio"], rows)


def against(y: np.ndarray, samplers: list[str]) -> Rows:
    runs = {sampler: timed(y, sampler) for sampler in ("auto", "sghmc", *samplers)}
    for sampler, (fit, elapsed) in runs.items():
        ratio = speed(*runs["sghmc"]) / speed(fit, elapsed)
        yield [sampler, elapsed, speed(fit, elapsed), ratio, *errors(fit, runs["auto"][0])]


ERRORS = ["Mean off by (sd)", "Interquartile range off by (%)"]
AGAINST = ["Sampler", "Seconds", "ESS a second", "SGHMC's over that", *ERRORS]


def million() -> None:
    table("A million observations, set-up included", AGAINST, against(simulated(10**6), ["hmc"]))


def griddy() -> None:
    """Griddy-Gibbs would take many minutes to reach the default ESS, so its runs are cut short."""

    def rows() -> Rows:
        for count, draws in ((199, 6000), (5000, 2500), (50_000, 800)):
            y = simulated(count)
            ours = speed(*timed(y, "sghmc"))
            drawn = timed(y, "griddy-gibbs", warmup=100, draws=draws)
            summed = speed(*timed(y, vb.GriddyGibbs(latent=False), warmup=50, draws=draws // 3))
            reached = drawn[0].diagnostics.ess_bulk.min()
            yield [f"{count:,}", ours, ours / speed(*drawn), reached, ours / summed]

    header = ["Observations", "SGHMC's ESS a second", "Over Griddy-Gibbs's", "Whose ESS was"]
    table("The paper's claim, set-up included", [*header, "Over that with z summed out"], rows())


def lengths() -> None:
    def rows() -> Rows:
        for count in (1000, 10_000, 50_000, 100_000, 300_000):
            ours, auto = (
                np.median([timed(simulated(count), name, seed)[1] for seed in (1, 2, 3)])
                for name in ("sghmc", "auto")
            )
            yield [f"{count:,}", ours, auto, auto / ours]

    table("Seconds for a default fit", ["Observations", "SGHMC", "auto", "Ratio"], rows())


def memory() -> None:
    """A process of its own, so that nothing else counts toward the peak."""
    code = "from benchmarks.sghmc import ten_million; ten_million()"
    subprocess.run([sys.executable, "-c", code], check=True)


def ten_million() -> None:
    warnings.simplefilter("ignore", vb.ConvergenceWarning)
    fit, elapsed = timed(simulated(10**7), "sghmc")
    row = ["10,000,000", elapsed, fit.diagnostics.ess_bulk.min(), peak_megabytes()]
    table("Memory, with the simulation", ["Observations", "Seconds", "ESS", "Peak MB"], [row])


def minutes() -> None:
    if not (folder := series.data_folder()):
        print("\nThe one-minute series is skipped: set VOLBAYES_DATA to its folder.")
        return
    y = series.percent_returns(pd.read_csv(folder / "intraday_filusdt_1m.csv.gz").close).to_numpy()
    vb.Model().fit(y[:2000], "sghmc", draws=8, warmup=1)  # Rounded prices have their own kernels.
    table(f"{len(y):,} one-minute returns, {np.mean(y == 0):.0%} zero", AGAINST, against(y, []))


if __name__ == "__main__":
    sections = {x.__name__: x for x in (steps, million, griddy, lengths, memory, minutes)}
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"No section {', '.join(sorted(unknown))}. Choose from {', '.join(sections)}.")
    warnings.simplefilter("ignore", vb.ConvergenceWarning)
    with one_core():
        for name in sys.argv[1:] or sections:
            sections[name]()
