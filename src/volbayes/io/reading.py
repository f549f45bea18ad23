"""A file of prices or returns, as a series of returns."""

import sys
from os import PathLike

import numpy as np
import pandas as pd

from volbayes.errors import DataError


def read_returns(
    source: str | PathLike[str],
    column: str | None = None,
    start: str | None = None,
    end: str | None = None,
) -> "pd.Series[float]":
    """Read a tidy CSV. Prices become 100 x log differences; returns come back as typed."""
    try:
        table = pd.read_csv(sys.stdin if source == "-" else source)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {source}: {error}") from error
    if "date" in table:
        table = table.set_index(pd.DatetimeIndex(table.pop("date"))).sort_index().loc[start:end]
    column = column or str(table.columns[0])
    if column not in table:
        raise DataError(f"No column {column!r}; the file has {', '.join(table.columns)}.")
    series = table[column].dropna().astype(float)
    prices = bool((series > 0).all())
    if prices:
        series = 100 * series.apply(np.log).diff().iloc[1:]
    series.attrs = {
        "description": f"{column}: {len(series)} returns",
        "notes": [],
        "unit": "percent" if prices else "unknown",
        "compounding": "log" if prices else "unknown",
    }
    return series
