"""Conditional means."""

from volbayes.models.means.arma import AR, ARMA, Constant
from volbayes.models.means.base import Mean
from volbayes.models.means.zero import Zero

__all__ = ["AR", "ARMA", "Constant", "Mean", "Zero"]
