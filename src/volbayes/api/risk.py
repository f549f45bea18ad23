"""Forecasts, updates, backtests and saved fits."""

from volbayes.inference.fit import FittedModel
from volbayes.models.specification import Specification

__all__: list[str] = []


class RiskModel(Specification):
    pass


class RiskFit(FittedModel):
    pass
