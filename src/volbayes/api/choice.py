"""Point estimates, residual checks and model choice."""

from volbayes.inference.fit import FittedModel
from volbayes.models.specification import Specification

__all__: list[str] = []


class ChoiceModel(Specification):
    pass


class ChoiceFit(FittedModel):
    pass
