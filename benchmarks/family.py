"""Each variance and shock law: its fit beside the default model's, and `mle` beside `arch`.

Usage: python -m benchmarks.family [fit] [mle]
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import volbayes as vb
from benchmarks.timing import one_core, seconds, table, test_series
from validation.family import LAWS, VARIANCES

SIZES = (250, 5000)
ARCH_VARIANCES = {
    vb.GARCH: {"vol": "GARCH"},
    vb.GJR: {"vol": "GARCH", "o": 1},
    vb.EGARCH: {"vol": "EGARCH", "o": 1},
    vb.APARCH: {"vol": "APARCH", "o": 1},
}
ARCH_LAWS = {vb.Normal: "normal", vb.StudentT: "t", vb.SkewT: "skewt", vb.GED: "ged"}


def fit_ratio(variance: type, law: type, y: pd.Series) -> float:
    models = vb.Model(vb.AR(1), variance(1, 1), law()), vb.Model()
    own, default = seconds(*(partial(x.fit, y, seed=1, n_jobs=1) for x in models), repeats=3)
    return own / default


def mle_ratio(variance: type, law: type, y: pd.Series) -> float:
    """Our time includes both kinds of standard error; that of `arch` includes none."""
    from arch import arch_model

    def theirs() -> None:
        options = {"dist": ARCH_LAWS[law], "rescale": False, **ARCH_VARIANCES[variance]}
        arch_model(y, mean="AR", lags=1, **options).fit(disp="off", show_warning=False)

    own, peer = seconds(lambda: vb.Model(vb.AR(1), variance(1, 1), law()).mle(y), theirs, repeats=2)
    return peer / own


def rows(ratio: Callable[..., float], laws: list[type], size: int) -> Iterator[list[object]]:
    series = test_series(size)[:5]
    for variance in VARIANCES:
        medians = [np.median([ratio(variance, law, y) for y in series]) for law in laws]
        yield [variance.__name__, *medians]


def main() -> None:
    parts = {
        "fit": ("Time of the default fit, over the default model's", fit_ratio, LAWS),
        "mle": ("Time of arch's fit, over that of mle", mle_ratio, list(ARCH_LAWS)),
    }
    with one_core(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for title, ratio, laws in (parts[name] for name in sys.argv[1:] or parts):
            for size in SIZES:
                header = ["AR(1), orders (1, 1)", *(law.__name__ for law in laws)]
                table(f"{title}: median of 5 series of {size:,}", header, rows(ratio, laws, size))


if __name__ == "__main__":
    main()
