"""Samplers, transforms and diagnostics for any density. Nothing here knows of GARCH."""

from volbayes.mcmc.expectation import Expectation
from volbayes.mcmc.gibbs import Gibbs, MetropolisHastings
from volbayes.mcmc.griddy import GriddyGibbs
from volbayes.mcmc.hmc import HMC
from volbayes.mcmc.metropolis import Metropolis
from volbayes.mcmc.registry import SAMPLER_NAMES
from volbayes.mcmc.result import Result
from volbayes.mcmc.sampler import Sampler
from volbayes.mcmc.sampling import sample as sample  # The package exports one with a report.
from volbayes.mcmc.sghmc import SGHMC
from volbayes.mcmc.target import Target
from volbayes.mcmc.tempering import Tempering

__all__ = [
    "HMC",
    "SAMPLER_NAMES",
    "SGHMC",
    "Expectation",
    "Gibbs",
    "GriddyGibbs",
    "Metropolis",
    "MetropolisHastings",
    "Result",
    "Sampler",
    "Target",
    "Tempering",
]
