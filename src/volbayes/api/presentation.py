"""Plots, exports and the report."""

from volbayes.inference.fit import FittedModel
from volbayes.models.specification import Specification

__all__: list[str] = []


class PresentationModel(Specification):
    pass


class PresentationFit(FittedModel):
    pass
