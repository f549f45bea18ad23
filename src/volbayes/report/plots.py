"""The report's figures as calls on a fit. Matplotlib is loaded by the first of them."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from volbayes.analysis.choice.correlations import autocorrelations, serial_correlations
from volbayes.analysis.choice.news import news_impact
from volbayes.analysis.choice.residuals import residuals
from volbayes.arrays import Mask
from volbayes.inference.fit import FittedModel
from volbayes.mcmc.result import Names
from volbayes.mcmc.user.parameters import select
from volbayes.report.wording import Terms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SURPRISE = 3.0
"""Under normal shocks, one return in 370 lies this many volatilities from its mean."""
_RESIDUAL_LAGS = 20


def plot_volatility(fit: FittedModel) -> "Figure":
    """Return a figure of the returns, the turbulent ones marked, and volatility with its band."""
    from volbayes.report import charts

    table = fit.conditional()
    return charts.named(charts.volatility(table, turbulent(table), Terms.of(fit.data)), fit.data)


def plot_pacf(fit: FittedModel, lags: int | None = None) -> "Figure":
    """Return a figure of the returns' partial autocorrelations, with their 95% band."""
    return pacf_of(autocorrelations(fit.observations.series(), lags))


def plot_clustering(fit: FittedModel, lags: int | None = None) -> "Figure":
    """Return a figure of the autocorrelations of the squared returns."""
    return clustering_of(autocorrelations(fit.observations.series(), lags))


def plot_news_impact(fit: FittedModel) -> "Figure":
    """Return a figure of the next period's volatility against this period's residual."""
    from volbayes.report import charts

    return charts.named(charts.news_impact(news_impact(fit), Terms.of(fit.data)), fit.data)


def plot_residuals(fit: FittedModel) -> "Figure":
    """Return a quantile plot of the residuals against the model's own shock law."""
    from volbayes.report import charts

    return charts.residual_quantiles(residuals(fit)["pit"].to_numpy())


def plot_residual_clustering(fit: FittedModel) -> "Figure":
    """Return a figure of the autocorrelations of the squared standardised residuals."""
    return residual_clustering_of(residuals(fit))


def plot_prior_posterior(fit: FittedModel, names: Names = None) -> "Figure":
    """Return a figure of each posterior with its prior; by default of all that are not fixed."""
    from volbayes.report import charts

    if names is None:
        names = [name for name in fit.names if name not in fit.prior.fixed]
    places = select(fit.names, names if isinstance(names, str) else tuple(names))
    priors = {fit.names[place]: fit.prior_draws[:, place] for place in places}
    return charts.prior_and_posterior(priors, {name: fit.draws[name] for name in priors})


def turbulent(conditional: pd.DataFrame) -> Mask:
    """Mark the returns that are likelier wide than calm, or without a mixture the far ones."""
    if "wide_probability" in conditional:
        return conditional["wide_probability"].to_numpy() > 0.5
    return conditional["standardised_residual"].abs().to_numpy() > SURPRISE


def pacf_of(table: pd.DataFrame) -> "Figure":
    from volbayes.report import charts

    return charts.correlations(table["pacf"], table["band"], "partial autocorrelation")


def clustering_of(table: pd.DataFrame) -> "Figure":
    from volbayes.report import charts

    label = "autocorrelation of squares"
    return charts.correlations(table["acf_of_squares"], table["white_noise_band"], label)


def residual_clustering_of(table: pd.DataFrame) -> "Figure":
    squares = table["standardised_residual"].to_numpy() ** 2
    lags = np.arange(1, min(_RESIDUAL_LAGS, max(len(squares) // 4, 1)) + 1)
    columns = {
        "acf_of_squares": serial_correlations(squares, len(lags)),
        "white_noise_band": 1.96 / math.sqrt(len(squares)),
    }
    return clustering_of(pd.DataFrame(columns, lags))
