"""The model and its fit."""

from volbayes.api.choice import ChoiceFit, ChoiceModel
from volbayes.api.presentation import PresentationFit
from volbayes.api.replication import ReplicationModel
from volbayes.api.risk import RiskFit, RiskModel
from volbayes.inference.posterior import Posterior
from volbayes.inference.targets import advice_on, posterior_of
from volbayes.mcmc.driver import run
from volbayes.mcmc.result import Result
from volbayes.mcmc.sampler import Sampler
from volbayes.models.observations import Regressors, Returns, observe
from volbayes.progress import ProgressOption, progress_bar
from volbayes.simd.threads import thread_count


class Fit(RiskFit, ChoiceFit, PresentationFit):
    """A model's posterior on one series."""

    model: "Model"


class Model(RiskModel, ChoiceModel, ReplicationModel):
    """A mean, a variance and a shock law; by default AR(1), GJR(1, 1) and a normal mixture."""

    def fit(
        self,
        y: Returns,
        sampler: str | Sampler = "auto",
        ess: int = 1000,
        seed: int | None = None,
        *,
        mean_x: Regressors = None,
        variance_x: Regressors = None,
        draws: int | None = None,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        n_jobs: int | None = None,
        progress: ProgressOption = None,
    ) -> Fit:
        """Sample the posterior, given returns in any unit.

        The run ends when every parameter has bulk ESS >= `ess`, tail ESS >= 0.4 `ess` and R-hat
        <= 1.01, or after `draws` per chain if that is given. `n_jobs` threads, by default one per
        core, share the work; the draws depend on the seed alone.
        """
        data = observe(y, mean_x, variance_x)
        prepared = self.prepare(data)
        model = self.anchored(prepared)
        target = posterior_of(model, prepared, thread_count(n_jobs))
        with progress_bar(progress) as report:
            result = run(
                target,
                sampler,
                ess=ess,
                draws=draws,
                chains=chains,
                warmup=warmup,
                thin=thin,
                seed=seed,
                progress=report,
            )
        return Fit.of(result, model=model, data=data, advice=advice_on(target, result))

    def posterior(
        self,
        y: Returns,
        *,
        mean_x: Regressors = None,
        variance_x: Regressors = None,
        n_jobs: int | None = None,
    ) -> Posterior:
        """Return the log posterior and its gradient on unconstrained coordinates.

        This is what `fit` samples, for use with any other sampler.
        """
        prepared = self.prepare(observe(y, mean_x, variance_x))
        return posterior_of(self.anchored(prepared), prepared, thread_count(n_jobs))

    def sample_prior(
        self,
        y: Returns,
        ess: int = 1000,
        seed: int | None = None,
        *,
        mean_x: Regressors = None,
        variance_x: Regressors = None,
    ) -> Result:
        """Sample with the likelihood switched off; the data only scale the default priors."""
        prior = self.prior(self.prepare(observe(y, mean_x, variance_x)))
        return run(Posterior(prior, None), "auto", ess=ess, seed=seed)
