"""A backtest's returns against its value at risk, with the exceptions marked."""

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from volbayes.analysis.risk.backtest import Backtest
from volbayes.analysis.risk.position import unit_name

# More days than this are drawn as pixels, so that a vector file stays small.
_MOST_VECTOR_DAYS = 5000


def backtest_chart(backtest: Backtest) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes, table = figure.subplots(), backtest.table
    index = table.index.to_timestamp() if isinstance(table.index, pd.PeriodIndex) else table.index
    if isinstance(index, pd.DatetimeIndex):
        when: np.ndarray = index.tz_localize(None).to_numpy()
    else:
        when = np.arange(len(backtest.data) - len(index), len(backtest.data))
        axes.set_xlabel("period")
    returns, hits = table["return"].to_numpy(), table["exception"].to_numpy()
    level = f"{100 * backtest.level:g}%"
    with rc_context({"date.converter": "concise"}):
        axes.vlines(when, 0, returns, color="0.65", linewidth=0.8, label="return")
    axes.plot(when, -table["value_at_risk"], "C0", linewidth=1.2, label=f"{level} value at risk")
    axes.plot(when, -table["expected_shortfall"], "C0:", linewidth=0.9, label="expected shortfall")
    axes.plot(when[hits], returns[hits], "C3o", markersize=4, label="exception")
    for artist in (*axes.lines, *axes.collections):
        artist.set_rasterized(len(table) > _MOST_VECTOR_DAYS)
    expected = len(table) * (1 - backtest.level)
    axes.set_title(f"Exceptions: {hits.sum():,} in {len(table):,} periods, {expected:.4g} expected")
    axes.set_ylabel(unit_name(backtest.data))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, fontsize="small", frameon=False)
    return figure
