"""What a Gibbs sampler may ask of a density that has latent variables."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from volbayes.arrays import Array, Indices
from volbayes.mcmc.target import Target

ConditionalDensity = Callable[[Array, Indices], Array]
"""Given points, and the lane of each, returns log p(point, z) with that lane's z.

As in `Target.log_density`, the Jacobian is included and a value is finite or minus infinity.
A constant may be dropped for each lane. The lanes come in order, in runs of equal length.
"""


class LatentTarget(Target):
    """A target whose `log_density` has latent variables z summed out, and which can draw them."""

    @abstractmethod
    def draw_latent(self, points: Array, rng: np.random.Generator) -> ConditionalDensity:
        """Draw z given each lane's point, and return the density given those draws."""
