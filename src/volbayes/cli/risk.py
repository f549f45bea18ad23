"""Commands that forecast, update and backtest."""

import sys
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Argument, Option

from volbayes.analysis.risk.regressors import column_names
from volbayes.analysis.risk.walk import DAILY_ESS
from volbayes.api.model import Fit
from volbayes.api.risk import Backtest, Forecast, load
from volbayes.cli.fitting import fit_document
from volbayes.cli.groups import with_groups
from volbayes.cli.options import File, Json, Modelling, Reading, Regressing, Sampling, Seed
from volbayes.cli.output import finish, show, show_json, tell
from volbayes.cli.saved import as_remembered, given, require_other, save_fit
from volbayes.errors import DataError
from volbayes.io import atomic_path, read_regressors, write_table
from volbayes.io.netcdf import is_netcdf
from volbayes.models.observations import place_name

commands = typer.Typer()

Output = Annotated[
    Path | None, Option(help="Write the table to this CSV or Parquet file; - for standard output.")
]
Plot = Annotated[Path | None, Option(help="Draw the chart to this PNG, SVG or PDF file.")]
Threads = Annotated[int | None, Option(help="Threads; by default one per core.")]
Bar = Annotated[bool | None, Option(help="Show a bar; by default on a terminal.")]

_PICTURES = (".png", ".svg", ".pdf")
# These also serve the forecast itself; a saved fit has settled every other option.
_FOR_FORECASTS = ("unit", "seed", "n_jobs", "progress")


@commands.command()
@with_groups
def forecast(
    file: Annotated[
        str, Argument(metavar="FILE", help="A saved fit, or prices or returns to fit first.")
    ],
    horizon: Annotated[int, Option(help="How many steps ahead.")] = 10,
    level: Annotated[
        list[float] | None, Option(help="A confidence level; by default 0.99 and 0.975.")
    ] = None,
    position: Annotated[
        float | None, Option(help="Money held, negative for a short; losses are then in money.")
    ] = None,
    compounding: Annotated[
        str | None, Option(metavar="log|simple", help="Of the returns, to value a position.")
    ] = None,
    future: Annotated[
        Path | None, Option(help="A table of the regressors, with a row for each step ahead.")
    ] = None,
    simulations: Annotated[
        int | None, Option(help="Paths; by default enough for an error under 1%.")
    ] = None,
    output: Output = None,
    plot: Plot = None,
    json: Json = False,
    *,
    reading: Reading,
    modelling: Modelling,
    regressing: Regressing,
    sampling: Sampling,
) -> None:
    """Forecast volatility, value at risk and expected shortfall."""
    _check_outputs(file, output, plot, json)
    if is_netcdf(file) or file.lower().endswith(".nc"):
        fit, unit = load(file), reading.unit
        for group in (reading, modelling, regressing, sampling):
            for name in given(group).keys() - _FOR_FORECASTS:
                raise DataError(f"--{name.replace('_', '-')} does not apply to a saved fit.")
    else:
        fit, unit = sampling.fit(modelling.model(), regressing.read(file, reading)), None
    mean_x, variance_x = _future_regressors(fit, future)
    result = fit.forecast(
        horizon,
        level or (0.99, 0.975),
        sampling.seed,
        position=position,
        unit=unit,
        compounding=compounding,
        mean_x=mean_x,
        variance_x=variance_x,
        simulations=simulations,
        n_jobs=sampling.n_jobs,
        progress=sampling.progress,
    )
    # A file has no caption, so each row says when it was made and in what unit.
    dated = result.table.assign(made_on=result.table.attrs["made_on"], loss_unit=result.loss_unit)
    _deliver(result, dated, output, plot, json)
    finish(fit.converged)


@commands.command()
@with_groups
def update(
    saved: Annotated[Path, Argument(metavar="FIT", help="A saved fit, which is replaced.")],
    file: File,
    reading: Reading,
    save: Annotated[Path | None, Option(help="Save here instead, and leave FIT as it is.")] = None,
    seed: Seed = None,
    n_jobs: Threads = None,
    progress: Bar = None,
    json: Json = False,
) -> None:
    """Carry a saved fit forward to the new rows of a file, which is read as the first one was."""
    require_other(file, save)
    old = load(saved)
    reading = as_remembered(old, reading)
    data = reading.read(file, column_names(old.data.mean_x), column_names(old.data.variance_x))
    fit = old.update(
        data.returns,
        seed,
        mean_x=data.mean_x,
        variance_x=data.variance_x,
        n_jobs=n_jobs,
        progress=progress,
    )
    added, last = len(fit.data) - len(old.data), place_name(fit.data.index, -1)
    tell(f"Added {added:,} new return{'s' * (added != 1)}; the fit runs to {last}.")
    if added or save:
        save_fit(fit, save or saved, reading)
    if json:
        show_json({"added": added, "last": last, **fit_document(fit)})
    else:
        show(fit)
    finish(fit.converged)


@commands.command()
@with_groups
def backtest(
    file: File,
    reading: Reading,
    modelling: Modelling,
    regressing: Regressing,
    test_size: Annotated[int, Option(help="How many of the last returns to forecast.")] = 250,
    level: Annotated[float, Option(help="The confidence level.")] = 0.99,
    window: Annotated[
        int | None, Option(help="Train on this many returns; by default on all so far.")
    ] = None,
    ess: Annotated[int, Option(help="Each day's least effective sample size.")] = DAILY_ESS,
    seed: Seed = None,
    n_jobs: Threads = None,
    progress: Bar = None,
    output: Output = None,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Forecast each day from the days before it, and test the value at risk and the shortfall."""
    _check_outputs(file, output, plot, json)
    model, data = modelling.model(), regressing.read(file, reading)
    result = model.backtest(
        data.returns,
        test_size,
        level,
        window,
        seed,
        mean_x=data.mean_x,
        variance_x=data.variance_x,
        ess=ess,
        n_jobs=n_jobs,
        progress=progress,
    )
    table = result.table.rename_axis(str(result.table.index.name or "row"))
    _deliver(result, table, output, plot, json)
    finish(result.converged)


def _future_regressors(fit: Fit, future: Path | None) -> list[pd.DataFrame | None]:
    groups = [column_names(fit.data.mean_x), column_names(fit.data.variance_x)]
    if future is None and any(groups):
        raise DataError(
            f"The model has regressors ({', '.join(groups[0] + groups[1])}), so it needs their "
            "future values: give --future a table with a row for each step ahead."
        )
    if future is not None and not any(groups):
        raise DataError("The model has no regressors, so --future does not apply.")
    return [read_regressors(future, names) if future and names else None for names in groups]


def _check_outputs(file: str, output: Path | None, plot: Path | None, json: bool) -> None:
    require_other(file, output, plot)
    if json and str(output) == "-":
        raise DataError("--json and --output - would both write to standard output; choose one.")
    if plot and plot.suffix.lower() not in _PICTURES:
        raise DataError(f"Cannot draw {str(plot)!r}: its name must end in .png, .svg or .pdf.")


def _deliver(
    result: Forecast | Backtest,
    table: pd.DataFrame,
    output: Path | None,
    plot: Path | None,
    json: bool,
) -> None:
    piped = str(output) == "-"
    if output:
        write_table(table, sys.stdout if piped else output)
    if plot:
        with atomic_path(plot) as temporary:
            result.plot().savefig(temporary, dpi=150)
    if json:
        show_json(_document(result))
    elif piped:
        for note in result.notes:
            tell(note)
    else:
        show(result)


def _document(result: Forecast | Backtest) -> dict[str, Any]:
    table, own = result.table, dict[str, Any]()
    if isinstance(result, Forecast):
        model, converged = result.fit.model, result.fit.converged
        own |= {
            "made_on": table.attrs["made_on"],
            "loss_unit": result.loss_unit,
            "levels": result.levels,
            "simulations": result.simulations,
            "monte_carlo_error": result.monte_carlo_error,
            "intervals": result.intervals.to_dict("index"),
            "table": table.reset_index().to_dict("records"),
        }
    else:
        model, converged = result.model, result.converged
        dated = isinstance(table.index, pd.DatetimeIndex)
        labels = table.index.astype(str) if dated else table.index
        own |= {
            "level": result.level,
            "window": result.window,
            "exceptions": table["exception"].sum(),
            "zone": result.zone,
            "tests": result.tests.to_dict("index"),
            "scores": result.scores.to_dict(),
            "table": table.set_axis(labels)
            .reset_index(names="date" if dated else "row")
            .to_dict("records"),
        }
    common = {"converged": converged, "model": str(model), "seed": result.seed}
    return common | {"notes": result.notes} | own
