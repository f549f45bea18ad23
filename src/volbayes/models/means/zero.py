"""No mean."""

from collections.abc import Sequence
from dataclasses import dataclass

from volbayes.models.component import Bounds, Parameters
from volbayes.models.means.base import Mean
from volbayes.simd import Value


@dataclass(frozen=True, repr=False)
class Zero(Mean):
    """y[t] = e[t]"""

    @property
    def supports(self) -> dict[str, Bounds]:
        return {}

    @property
    def equation(self) -> str:
        return "y[t] = e[t]"

    def expected(self, parameters: Parameters, state: Sequence[Value]) -> Value:
        return 0.0
