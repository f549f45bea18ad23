"""The options that commands share: how to read a file, which model, and how to sample it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from io import BytesIO
from typing import Annotated, Any, NamedTuple

import pandas as pd
import typer
from typer import Argument, Option

from volbayes.api.model import Fit, Model
from volbayes.cli.output import tell
from volbayes.errors import DataError
from volbayes.io import read_regressors, read_returns
from volbayes.mcmc.registry import SAMPLER_NAMES
from volbayes.models.means import Mean
from volbayes.models.notation import parse_component, parse_prior
from volbayes.models.shocks import Shocks
from volbayes.models.variances import Variance

File = Annotated[
    str, Argument(metavar="FILE", help="Prices or returns, as downloaded; - for standard input.")
]
Json = Annotated[bool, Option("--json", help="Write one JSON document to standard output.")]
Seed = Annotated[int | None, Option(min=0, help="Makes the run repeatable.")]


def _text(help_text: str, metavar: str) -> Any:
    return Option(help=help_text, metavar=metavar)


class Data(NamedTuple):
    returns: pd.Series
    mean_x: pd.DataFrame | None = None
    variance_x: pd.DataFrame | None = None


@dataclass(frozen=True)
class Reading:
    column: Annotated[str | None, _text("The column; by default the close.", "NAME")] = None
    start: Annotated[str | None, _text("The first date to read.", "DATE")] = None
    end: Annotated[str | None, _text("The last date to read.", "DATE")] = None
    jumps: Annotated[str | None, _text("What to do with split-like jumps.", "keep|drop")] = None
    kind: Annotated[str | None, _text("What the column holds.", "prices|returns")] = None
    simple: Annotated[bool, Option("--simple", help="Make simple, not log, returns.")] = False
    unit: Annotated[str | None, _text("The unit of a column of returns.", "percent|decimal")] = None
    encoding: Annotated[str | None, _text("The text's encoding.", "NAME")] = None
    decimal: Annotated[str | None, _text("The decimal mark.", ".|,")] = None
    date_column: Annotated[str | None, _text("The column of dates, or none.", "NAME")] = None
    date_order: Annotated[
        str | None, _text("For dates like 01/02/03.", "day-first|month-first")
    ] = None
    sheet: Annotated[str | None, _text("The sheet of a workbook.", "NAME")] = None
    ticker: Annotated[str | None, _text("The ticker, in a file of several.", "NAME")] = None

    def read(self, file: str, mean_x: Iterable[str] = (), variance_x: Iterable[str] = ()) -> Data:
        """Read the returns and any regressors beside them, and say what was read."""
        groups = [list(mean_x), list(variance_x)]
        # Standard input can be read only once.
        piped = typer.get_binary_stream("stdin").read() if file == "-" and any(groups) else None
        options = asdict(self)
        returns = read_returns(file if piped is None else BytesIO(piped), **options)
        for line in (returns.attrs["description"], *returns.attrs["notes"]):
            tell(line)
        for name in ("column", "jumps", "kind", "simple", "unit"):
            del options[name]
        regressors = (
            read_regressors(
                file if piped is None else BytesIO(piped), names, returns.index, **options
            )
            if names
            else None
            for names in groups
        )
        return Data(returns, *regressors)


@dataclass(frozen=True)
class Components:
    mean: Annotated[str, _text("Zero, Constant, AR(s) or ARMA(s,m).", "MEAN")] = "AR(1)"
    variance: Annotated[str, _text("GARCH, GJR, EGARCH or APARCH (p,q).", "VARIANCE")] = "GJR(1,1)"
    shocks: Annotated[str, _text("normal, mixture, t, skew-t or GED.", "SHOCKS")] = "mixture"
    initial_variance: Annotated[str, _text("sample, zero, residual or a number.", "RULE")] = (
        "sample"
    )

    def model(self, **options: Any) -> Model:
        first: Any = self.initial_variance
        if first not in ("sample", "zero", "residual"):
            first = number("--initial-variance", first)
        return Model(
            parse_component(self.mean, Mean),
            parse_component(self.variance, Variance),
            parse_component(self.shocks, Shocks),
            initial_variance=first,
            **options,
        )


@dataclass(frozen=True)
class Modelling(Components):
    prior: Annotated[
        list[str] | None, _text("A SciPy prior or a value: 'mu=norm(0,1)', 'nu=8'.", "NAME=PRIOR")
    ] = None
    stationary: Annotated[bool, Option(help="Keep the persistence below 1.")] = True

    def model(self, **options: Any) -> Model:
        priors = {
            name: parse_prior(text) for name, text in assignments("--prior", self.prior).items()
        }
        return super().model(priors=priors, stationary=self.stationary, **options)


@dataclass(frozen=True)
class Regressing:
    mean_x: Annotated[list[str] | None, _text("A regressor in the mean.", "COLUMN")] = None
    variance_x: Annotated[list[str] | None, _text("A regressor in the variance.", "COLUMN")] = None

    def read(self, file: str, reading: Reading) -> Data:
        return reading.read(file, self.mean_x or (), self.variance_x or ())


@dataclass(frozen=True)
class Sampling:
    sampler: Annotated[str, _text(f"{', '.join(SAMPLER_NAMES)}.", "NAME")] = "auto"
    ess: Annotated[int, Option(help="The effective sample size to reach.")] = 1000
    seed: Seed = None
    draws: Annotated[int | None, Option(help="Keep exactly this many draws a chain.")] = None
    chains: Annotated[int, Option(help="How many chains to report.")] = 4
    warmup: Annotated[int | None, Option(help="Warm-up steps; by default tuned.")] = None
    thin: Annotated[int, Option(help="Keep every n-th draw.")] = 1
    n_jobs: Annotated[int | None, Option(help="Threads; by default one per core.")] = None
    progress: Annotated[bool | None, Option(help="Show a bar; by default on a terminal.")] = None

    def fit(self, model: Model, data: Data) -> Fit:
        return model.fit(
            data.returns, mean_x=data.mean_x, variance_x=data.variance_x, **asdict(self)
        )


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    """Split the values of an option that is written NAME=VALUE."""
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise DataError(f"Write {option} as NAME=VALUE, not {text!r}.")
        if name in pairs:
            raise DataError(f"{option} gives {name} twice.")
        pairs[name] = value
    return pairs


def number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise DataError(f"{option} cannot be {text!r}; see --help.") from None
