"""Bayesian volatility modelling: the exact GARCH posterior in the time of a point estimate."""

from volbayes.api.choice import *  # noqa: F403
from volbayes.api.model import Fit, Model
from volbayes.api.portfolio import *  # noqa: F403
from volbayes.api.presentation import *  # noqa: F403
from volbayes.api.risk import *  # noqa: F403
from volbayes.data import demo_returns
from volbayes.errors import ConvergenceWarning, DataError
from volbayes.io import *  # noqa: F403
from volbayes.mcmc import *  # noqa: F403
from volbayes.models.means import AR, ARMA, Constant, Zero
from volbayes.models.shocks import GED, Normal, NormalMixture, SkewT, StudentT
from volbayes.models.variances import APARCH, EGARCH, GARCH, GJR
from volbayes.version import __version__

__all__ = [
    "APARCH",
    "AR",
    "ARMA",
    "EGARCH",
    "GARCH",
    "GED",
    "GJR",
    "Constant",
    "ConvergenceWarning",
    "DataError",
    "Fit",
    "Model",
    "Normal",
    "NormalMixture",
    "SkewT",
    "StudentT",
    "Zero",
    "__version__",
    "demo_returns",
]
