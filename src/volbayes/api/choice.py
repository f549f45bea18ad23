"""Point estimates, residual checks and model choice."""

from volbayes.analysis.choice.change import change_between
from volbayes.analysis.choice.comparison import compare
from volbayes.analysis.choice.correlations import autocorrelations, suggest_ar_order
from volbayes.analysis.choice.maximum_likelihood import Estimate, mle
from volbayes.analysis.choice.news import news_impact
from volbayes.analysis.choice.predictive import posterior_predictive, prior_predictive
from volbayes.analysis.choice.residuals import residual_checks, residuals
from volbayes.inference.fit import FittedModel
from volbayes.models.specification import Specification

__all__ = ["Estimate", "autocorrelations", "change_between", "compare", "suggest_ar_order"]


class ChoiceModel(Specification):
    mle = mle
    prior_predictive = prior_predictive


class ChoiceFit(FittedModel):
    residuals = residuals
    residual_checks = residual_checks
    news_impact = news_impact
    posterior_predictive = posterior_predictive
