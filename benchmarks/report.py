"""Times the report, from a cold interpreter, beside a script that fits with arch and saves a plot.

Run as `python -m benchmarks.report`; `--million` adds the size of a million-point report.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.timing import one_core, seconds, table
from validation import series

_ARCH = """
import sys
import pandas as pd
from arch import arch_model
y = pd.read_csv(sys.argv[1], index_col=0, parse_dates=True)["return"]
result = arch_model(y, mean="AR", lags=1, p=1, o=1, q=1, dist="t").fit(disp="off")
result.plot().savefig(sys.argv[2])
"""
_MEGABYTE = 1e6


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def report_of(y: pd.Series, folder: Path) -> tuple[list[object], Path, Path]:
    data, page = folder / "returns.csv", folder / "report.html"
    y.rename("return").rename_axis("date").to_csv(data)
    return ["-m", "volbayes", "report", data, "--seed", 1, "--output", page], data, page


def beside_arch(folder: Path) -> Iterator[list[object]]:
    markets = series.market_returns()
    for name in ("NASDAQ", "WTI"):
        command, data, page = report_of(markets[name].iloc[-5000:], folder)
        ours, theirs = seconds(
            partial(run, *command), partial(run, "-c", _ARCH, data, folder / "plot.png"), repeats=3
        )
        yield [name, ours, theirs, ours / theirs, page.stat().st_size / _MEGABYTE]


def million(folder: Path) -> Iterator[list[object]]:
    y = series.simulated(1_000_000, 101)
    command, _, page = report_of(y.set_axis(pd.date_range("2020", None, len(y), "min")), folder)
    started = time.perf_counter()
    run(*command)
    yield ["simulated minutes", time.perf_counter() - started, page.stat().st_size / _MEGABYTE]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with one_core():
            header = ["series", "volbayes, s", "arch, s", "ratio", "MB"]
            table("A report on 5,000 returns, on one core", header, beside_arch(Path(folder)))
        if "--million" in sys.argv:
            table("A report on a million returns", ["series", "s", "MB"], million(Path(folder)))


if __name__ == "__main__":
    main()
