"""Samplers, transforms and diagnostics for any density. Nothing here knows of GARCH."""

from volbayes.mcmc.diagnostics import Diagnostics, diagnose
from volbayes.mcmc.driver import run
from volbayes.mcmc.registry import SAMPLER_NAMES, resolve
from volbayes.mcmc.result import Result
from volbayes.mcmc.sampler import Sampler
from volbayes.mcmc.target import Target

__all__ = [
    "SAMPLER_NAMES",
    "Diagnostics",
    "Result",
    "Sampler",
    "Target",
    "diagnose",
    "resolve",
    "run",
]
