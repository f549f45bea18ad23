"""The paper's own choices, by name."""

from volbayes.inference.fit import FittedModel
from volbayes.models.specification import Specification

__all__: list[str] = []


class ReplicationModel(Specification):
    pass


class ReplicationFit(FittedModel):
    pass
