"""Plots, exports and the report."""

from volbayes.api.results import returning
from volbayes.inference.fit import FittedModel
from volbayes.mcmc import sampling
from volbayes.mcmc.result import Result
from volbayes.report import exports, plots, writing

__all__ = ["Samples", "sample"]


class Exported(Result):
    to_csv = exports.to_csv
    to_markdown = exports.to_markdown
    to_latex = exports.to_latex


class Samples(Exported):
    """Draws from any density, with their summary, plots and report."""

    report = writing.report_draws


sample = returning(Samples, sampling.sample)
# Pickle finds a function by the module that it claims.
sample.__module__ = __name__


class PresentationFit(FittedModel, Exported):
    report = writing.report_fit
    plot_volatility = plots.plot_volatility
    plot_pacf = plots.plot_pacf
    plot_clustering = plots.plot_clustering
    plot_news_impact = plots.plot_news_impact
    plot_residuals = plots.plot_residuals
    plot_residual_clustering = plots.plot_residual_clustering
    plot_prior_posterior = plots.plot_prior_posterior
