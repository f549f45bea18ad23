"""Turns NumPy formulas into SIMD kernels with exact gradients. Nothing here knows of GARCH.

A formula is run once on `Expression` objects, which record its arithmetic. `Derivative` extends
that record by the chain rule, and `Kernel` has Numba compile it with a parameter vector in each
lane. The same formula still runs on plain arrays.
"""

from volbayes.simd.derivative import Derivative
from volbayes.simd.expression import Expression, Loop, Value, lane_inputs, shared_inputs
from volbayes.simd.kernel import Kernel

__all__ = ["Derivative", "Expression", "Kernel", "Loop", "Value", "lane_inputs", "shared_inputs"]
