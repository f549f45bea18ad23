"""The study of Wang (2022), on the CSI Health Care index (000933).

Usage: python examples/paper_study.py CLOSES.csv [FOLDER]

The file needs the daily closes from 2019-03-13 to 2020-11-03. For each of the paper's two windows
this prints its table beside our reruns, and saves its figures in FOLDER.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure

import volbayes as vb

NAMES = ["calm_prob", "calm_ratio", "omega", "mu", "phi[1]"]
NAMES += ["alpha_pos[1]", "alpha_neg[1]", "beta[1]"]
# The means and standard deviations of the paper's Tables 1 and 2.
TABLES = {
    ("2019-03-13", "2020-01-02"): (
        [0.647126, 0.547681, 0.004542, 0.026127, 0.195053, 0.248535, 0.248330, 0.247328],
        [0.027466, 0.027298, 0.006148, 0.014912, 0.348665, 0.027912, 0.028072, 0.027143],
    ),
    ("2020-01-03", "2020-11-03"): (
        [0.697204, 0.447679, 0.007687, 0.026327, -0.170110, 0.295355, 0.247108, 0.266454],
        [0.027550, 0.027722, 0.007129, 0.015099, 0.344651, 0.026125, 0.026744, 0.027284],
    ),
}
# Enough for two decimals of a probability.
ESS = 10_000


def paper_returns(path: Path, start: str, end: str) -> pd.Series:
    """The paper takes simple returns, and sets the first to zero."""
    y = vb.read_returns(path, start=start, end=end, simple=True)
    y.iloc[0] = 0.0
    return y


def figure(y: pd.Series) -> Figure:
    """The series and its partial autocorrelations, as in the paper's Figures 1 to 4."""
    page = Figure(figsize=(11, 3.5), layout="constrained")
    left, right = page.subplots(1, 2)
    left.plot(y.index, y.to_numpy(), linewidth=0.8)
    left.set(title=f"{y.index[0]:%Y-%m-%d} to {y.index[-1]:%Y-%m-%d}", ylabel="Return (%)")
    left.xaxis.set_major_formatter(DateFormatter("%b"))
    correlations = vb.autocorrelations(y)
    right.bar(correlations.index, correlations.pacf, width=0.3)
    right.fill_between(correlations.index, -correlations.band, correlations.band, alpha=0.15)
    right.set(title="Partial autocorrelation, with its 95% band", xlabel="Lag")
    right.locator_params(axis="x", integer=True)
    return page


def column(y: pd.Series, means: pd.Series, sds: pd.Series, leverage: float | None) -> pd.Series:
    cells = {name: f"{means[name]:.3f} ({sds[name]:.3f})" for name in NAMES}
    cells["log-likelihood"] = f"{vb.Model.as_published().log_likelihood(y, means.to_dict()):.1f}"
    cells["P(bad news > good)"] = "" if leverage is None else f"{leverage:.2f}"
    return pd.Series(cells)


def reruns(y: pd.Series) -> dict[str, vb.Fit]:
    model = vb.Model.as_published()
    with warnings.catch_warnings():
        # A replication always warns that it is not the posterior, which is the point here.
        warnings.simplefilter("ignore", vb.ConvergenceWarning)
        fits = {"published algorithm": model.fit(y, vb.SGHMC.as_published(), seed=1)}
    fits["our SGHMC"] = model.fit(y, "sghmc", ess=ESS, seed=1)
    fits["exact"] = model.fit(y, ess=ESS, seed=1)
    fits["exact, default model"] = vb.Model().fit(y, ess=ESS, seed=1)
    return fits


def side_by_side(y: pd.Series, table: tuple[list[float], ...], fits: dict[str, vb.Fit]) -> str:
    """Return a column of means (sds) for each method, and the log-likelihood at those means."""
    columns = {"published table": column(y, *(pd.Series(x, NAMES) for x in table), None)}
    for label, fit in fits.items():
        summary = fit.summary()
        columns[label] = column(y, summary["mean"], summary.sd, fit.leverage_probability)
    return pd.DataFrame(columns).to_string()


def main(path: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    leans = []
    for (start, end), table in TABLES.items():
        y = paper_returns(path, start, end)
        figure(y).savefig(picture := folder / f"window_{start}.png", dpi=150)
        print(f"\n{start} to {end}: {len(y)} returns of variance {y.var():.2f}; see {picture}")
        print(f"The partial autocorrelations suggest AR({vb.suggest_ar_order(y)}).")
        constant = -(len(y) - 1) / 2 * np.log(2 * np.pi * np.e * y.iloc[1:].var(ddof=0))
        print(f"A constant variance has log-likelihood {constant:.1f}.\n")
        print(side_by_side(y, table, fits := reruns(y)))
        draws = fits["exact"].parameters
        leans.append(draws["alpha_pos[1]"] - draws["alpha_neg[1]"])
    moved = np.sort(leans[0]).searchsorted(leans[1]).mean() / len(leans[0])
    print(f"\nP(the balance moved toward good news between the windows) = {moved:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="a file of dates and closes")
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), help="for the figures")
    try:
        main(**vars(parser.parse_args()))
    except vb.DataError as error:
        parser.error(str(error))
