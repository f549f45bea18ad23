"""Forecasts, updates, backtests and saved fits."""

from os import PathLike
from typing import TYPE_CHECKING

from volbayes.analysis.risk import backtest as backtesting
from volbayes.analysis.risk import forecast as forecasting
from volbayes.analysis.risk import saving
from volbayes.analysis.risk.export import to_arviz
from volbayes.analysis.risk.fit import SequentialFit
from volbayes.analysis.risk.update import update
from volbayes.api.results import returning
from volbayes.models.specification import Specification

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from volbayes.api.model import Fit

__all__ = ["Backtest", "Forecast", "load"]


class Forecast(forecasting.Forecast):
    """Volatility, value at risk and expected shortfall for the steps ahead; see `table`."""

    def plot(self) -> "Figure":
        """Return a fan chart of the summed return and of volatility, after the recent past."""
        from volbayes.report.fan_chart import fan_chart

        return fan_chart(self)


class Backtest(backtesting.Backtest):
    """Out-of-sample forecasts in `table`, judged by `tests` and `scores`."""

    def plot(self) -> "Figure":
        """Return a figure of the returns, the value at risk and the exceptions."""
        from volbayes.report.backtest_chart import backtest_chart

        return backtest_chart(self)


class RiskModel(Specification):
    backtest = returning(Backtest, backtesting.backtest)


class RiskFit(SequentialFit):
    forecast = returning(Forecast, forecasting.forecast)
    update = update
    save = saving.save
    to_arviz = to_arviz


def load(path: str | PathLike[str]) -> "Fit":
    """Open a fit that `fit.save` wrote. It forecasts and updates as the original does."""
    from volbayes.api.model import Fit, Model

    return saving.load(path, Fit, Model)
