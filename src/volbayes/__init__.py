"""Bayesian volatility modelling: the exact GARCH posterior in the time of a point estimate."""

from volbayes.errors import ConvergenceWarning, DataError

__version__ = "0.1.0"
__all__ = ["ConvergenceWarning", "DataError"]
