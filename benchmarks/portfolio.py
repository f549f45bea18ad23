"""Times `fit_many`: python -m benchmarks.portfolio [workers] [arch] [scale] [daily] [reading]"""

import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import volbayes as vb
from benchmarks.timing import arch_fit, peak_megabytes, seconds, table, test_series
from validation import series

POINTS = 2500
_DISTINCT = 500
_CORES = 2


@cache
def _distinct_series() -> np.ndarray:
    """Half are windows of real markets, and half are simulated; each has a day to spare."""
    rng, markets = np.random.default_rng(8), test_series(5000)[:8]
    starts = rng.integers(5000 - POINTS, size=_DISTINCT // 2)
    real = [markets[x % 8].to_numpy()[start : start + POINTS + 1] for x, start in enumerate(starts)]
    betas = rng.uniform(0.75, 0.91, _DISTINCT // 2)
    simulated = [series.simulated(POINTS + 1, 1000 + x, beta=b) for x, b in enumerate(betas)]
    return np.array([y for pair in zip(real, simulated, strict=True) for y in pair])


def portfolio(count: int, points: int = POINTS) -> pd.DataFrame:
    """Past 500, the series repeat under other names, so that larger portfolios are as hard."""
    values = _distinct_series()[np.arange(count) % _DISTINCT, :points]
    days = pd.bdate_range("2010-01-01", periods=points, name="date")
    return pd.DataFrame(values.T, days, [f"S{x:04}" for x in range(count)], copy=False)


def _fit_many(frame: pd.DataFrame, n_jobs: int = _CORES, **options: object) -> None:
    """Every call starts its own workers, and that time counts."""
    counts = vb.fit_many(frame, n_jobs=n_jobs, seed=1, progress=False, **options).counts
    if counts["ok"] < frame.shape[1]:
        print(f"(statuses: {counts})", file=sys.stderr)


def _once(*jobs: partial) -> np.ndarray:
    return seconds(*jobs, repeats=1, warm=False)


def workers() -> None:
    frame = portfolio(500)
    one, two = _once(partial(_fit_many, frame, 1), partial(_fit_many, frame, 2))
    header = ["series", "one worker, s", "two workers, s", "speed-up"]
    table("Workers", header, [("500", one, two, one / two)])


def arch() -> None:
    frame = portfolio(500)
    with joblib.Parallel(_CORES) as parallel:

        def theirs(names: pd.Index) -> None:
            parallel(joblib.delayed(arch_fit)(frame[name]) for name in names)

        theirs(frame.columns[:40])  # Its workers' start and imports do not count.
        peer, ours = _once(partial(theirs, frame.columns), partial(_fit_many, frame))
    header = ["series", "fit_many, s", "arch, s", "ratio"]
    table(f"Against arch, on {_CORES} cores", header, [("500", ours, peer, ours / peer)])


def scale() -> None:
    rows: list[tuple] = []
    for count in (500, 5000):
        frame = portfolio(count)
        before = peak_megabytes()
        each = 1000 * _once(partial(_fit_many, frame))[0] / count
        ratio = each / rows[0][1] if rows else 1.0
        rows.append((f"{count:,}", each, ratio, peak_megabytes() - before))
    header = ["series", "ms per series", "against 500", "added peak memory, MB"]
    table(f"Scale, on {_CORES} cores", header, rows)


def daily() -> None:
    today, tomorrow = portfolio(200), portfolio(200, POINTS + 1)
    with tempfile.TemporaryDirectory() as folder:
        kept = partial(_fit_many, output=Path(folder, "rows"))
        saved = partial(_fit_many, output=Path(folder, "fits"), save_fits=True)
        jobs = {
            "no output": partial(_fit_many, today),
            "output": partial(kept, today),
            "output, nothing changed": partial(kept, today),
            "saved fits": partial(saved, today),
            "saved fits, nothing changed": partial(saved, today),
            "saved fits, one more row": partial(saved, tomorrow),
        }
        times = _once(*jobs.values())
    rows = [(name, x, x / times[0]) for name, x in zip(jobs, times, strict=True)]
    table(f"200 series with files, on {_CORES} cores", ["run", "s", "against no output"], rows)


def reading() -> None:
    prices = 100 * np.exp(portfolio(1000).cumsum() / 100)
    with tempfile.TemporaryDirectory() as folder:
        prices.round(4).to_csv(path := Path(folder, "prices.csv"))
        ours, peer = seconds(
            lambda: sum(1 for _ in vb.read_panel(path, jumps="keep")),
            lambda: 100 * np.log(pd.read_csv(path, index_col=0, parse_dates=True)).diff(),
            repeats=3,
        )
    header = ["series", "read_panel, s", "pandas, s", "ratio"]
    table("A wide file of prices as returns", header, [("1,000", ours, peer, ours / peer)])


if __name__ == "__main__":
    sections = {x.__name__: x for x in (workers, arch, scale, daily, reading)}
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"Choose from {', '.join(sections)}, not {', '.join(unknown)}.")
    warnings.simplefilter("ignore", vb.ConvergenceWarning)
    _fit_many(portfolio(20), 1)  # Compiles the kernels.
    for name in sys.argv[1:] or sections:
        sections[name]()
