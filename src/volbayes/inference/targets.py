"""Builds the density that a model and its data define."""

from volbayes.inference.latent import MixturePosterior
from volbayes.inference.posterior import Posterior
from volbayes.inference.subsets import SubsetPosterior
from volbayes.inference.windowed import WindowedPosterior
from volbayes.mcmc.result import Result
from volbayes.models.observations import Observations
from volbayes.models.shocks import NormalMixture
from volbayes.models.specification import Specification


class _WindowedMixturePosterior(WindowedPosterior, MixturePosterior, SubsetPosterior):
    """With a z for SGHMC, Griddy-Gibbs and the paper's own algorithm to draw."""


def posterior_of(model: Specification, data: Observations, threads: int = 1) -> Posterior:
    """Return the posterior, for data that `model.prepare` has passed."""
    mixture = isinstance(model.shocks, NormalMixture)
    kind = _WindowedMixturePosterior if mixture else WindowedPosterior
    return kind(model.prior(data), model.likelihood(data, threads))


def advice_on(target: Posterior, result: Result) -> tuple[str, ...]:
    """Return what the user could do to get the same result sooner."""
    return ()
