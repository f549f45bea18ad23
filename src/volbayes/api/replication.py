"""The paper's own choices, by name."""

from typing import Self

from volbayes.models.published import PublishedAR, PublishedGJR, PublishedMixture
from volbayes.models.specification import Specification


class ReplicationModel(Specification):
    @classmethod
    def as_published(cls) -> Self:
        """Return the model of Wang (2022), with its priors, its constraint and its zero start.

        Any sampler but `SGHMC.as_published()` gives this model's true posterior.
        """
        return cls(PublishedAR(1), PublishedGJR(1, 1), PublishedMixture(), initial_variance="zero")
