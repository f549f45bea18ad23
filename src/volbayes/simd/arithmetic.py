"""Arithmetic on whole vectors of lanes, as instructions for Numba's code generator.

Numba vectorises neither `exp` nor `log`, so both are polynomials here, good to about 1e-14.
The only liberty taken with rounding is to fuse a multiply with an add; NaN stays NaN.
"""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

Vector: TypeAlias = Any
"""An LLVM value holding one number per lane."""

_FUSE = ("contract",)
_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023


def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))


def _interpolate(
    function: Callable[[Any], Any], degree: int, low: float, high: float
) -> list[float]:
    series = Chebyshev.interpolate(function, degree, domain=[low, high])
    return [float(c) for c in series.convert(kind=Polynomial).coef]


# 2**f for |f| <= 1/2
_POWER_OF_TWO = _interpolate(np.exp2, 9, -0.5, 0.5)
# log((1 + s) / (1 - s)) = s * poly(s**2) for |s| <= 0.172
_LOG_RATIO = _interpolate(lambda x: 2 * np.arctanh(np.sqrt(x)) / np.sqrt(x), 6, 0.0, 0.0295)


class Arithmetic:
    """Emits operations, by their `Expression` names, on vectors of `width` lanes."""

    def __init__(self, builder: Any, width: int) -> None:
        self.builder = builder
        self.width = width
        self.floats = ir.VectorType(ir.DoubleType(), width)
        self.integers = ir.VectorType(ir.IntType(64), width)

    def constant(self, number: float) -> Vector:
        return ir.Constant(self.floats, [number] * self.width)

    def integer(self, number: int) -> Vector:
        return ir.Constant(self.integers, [number] * self.width)

    def gather(self, scalars: Sequence[Any]) -> Vector:
        """Put one scalar in each lane, or a lone scalar in all."""
        vector = ir.Constant(self.floats, ir.Undefined)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar, ir.IntType(32)(lane))
        if len(scalars) > 1:
            return vector
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), self.width), None)
        return self.builder.shuffle_vector(vector, vector, first_lane)

    def add(self, a: Vector, b: Vector) -> Vector:
        return self.builder.fadd(a, b, flags=_FUSE)

    def subtract(self, a: Vector, b: Vector) -> Vector:
        return self.builder.fsub(a, b, flags=_FUSE)

    def multiply(self, a: Vector, b: Vector) -> Vector:
        return self.builder.fmul(a, b, flags=_FUSE)

    def square(self, x: Vector) -> Vector:
        return self.multiply(x, x)

    def reciprocal(self, x: Vector) -> Vector:
        return self.builder.fdiv(self.constant(1.0), x)

    def less(self, a: Vector, b: Vector) -> Vector:
        return self.builder.fcmp_ordered("<", a, b)

    def where(self, test: Vector, a: Vector, b: Vector) -> Vector:
        return self.builder.select(test, a, b)

    def absolute(self, x: Vector) -> Vector:
        return self.builder.call(self._function(f"llvm.fabs.v{self.width}f64"), [x])

    def sqrt(self, x: Vector) -> Vector:
        return self.builder.call(self._function(f"llvm.sqrt.v{self.width}f64"), [x])

    def exp(self, x: Vector) -> Vector:
        power = self.multiply(x, self.constant(math.log2(math.e)))
        # At these ends the exponent field spells zero and infinity.
        lowest, highest = self.constant(-1023.0), self.constant(1024.0)
        power = self.where(self.less(power, lowest), lowest, power)
        power = self.where(self.less(highest, power), highest, power)
        # Adding this rounds to a whole number, and leaves it, biased, in the lowest bits.
        rounder = self.constant(1.5 * 2**_FRACTION_BITS + _EXPONENT_BIAS)
        rounded = self.builder.fadd(power, rounder)
        fraction = self.builder.fsub(power, self.builder.fsub(rounded, rounder))
        scale = self.builder.shl(self._to_bits(rounded), self.integer(_FRACTION_BITS))
        return self.multiply(self._polynomial(_POWER_OF_TWO, fraction), self._from_bits(scale))

    def log(self, x: Vector) -> Vector:
        """Return the log, or NaN unless x is positive, finite and not subnormal."""
        # Moving the split from 1 to sqrt(1/2) centres the mantissa on 1.
        offset = self.integer(_bits(1.0) - _bits(math.sqrt(0.5)))
        mantissa, exponent = self.split(self._from_bits(self.builder.add(self._to_bits(x), offset)))
        mantissa = self._from_bits(self.builder.sub(self._to_bits(mantissa), offset))
        one = self.constant(1.0)
        ratio = self.builder.fdiv(self.subtract(mantissa, one), self.add(mantissa, one))
        logarithm = self.add(
            self.multiply(ratio, self._polynomial(_LOG_RATIO, self.square(ratio))),
            self.log_of_exponents(exponent, ir.IntType(64)(1)),
        )
        return self.nan_unless_normal(logarithm, x, x)

    def split(self, x: Vector) -> tuple[Vector, Vector]:
        """Return the mantissa, in [1, 2), and the biased exponent of a positive number."""
        bits = self._to_bits(x)
        fraction = self.builder.and_(bits, self.integer(2**_FRACTION_BITS - 1))
        mantissa = self._from_bits(self.builder.or_(fraction, self.integer(_bits(1.0))))
        return mantissa, self.builder.lshr(bits, self.integer(_FRACTION_BITS))

    def log_of_exponents(self, exponents: Vector, count: Any) -> Vector:
        """Return the log of the power of two that a sum of `count` biased exponents stands for."""
        # Most processors cannot convert 64-bit integers in lanes; this does it with an `or`.
        carrier = 2.0**_FRACTION_BITS
        carried = self._from_bits(self.builder.or_(exponents, self.integer(_bits(carrier))))
        counts = self.gather([self.builder.sitofp(count, ir.DoubleType())])
        bias = self.add(
            self.multiply(counts, self.constant(_EXPONENT_BIAS)), self.constant(carrier)
        )
        return self.multiply(self.subtract(carried, bias), self.constant(math.log(2)))

    def nan_unless_normal(self, value: Vector, lowest: Vector, highest: Vector) -> Vector:
        """Return `value` where the range from `lowest` to `highest` holds only normal numbers."""
        above = self.less(self.constant(sys.float_info.min), lowest)
        normal = self.builder.and_(above, self.less(highest, self.constant(math.inf)))
        return self.where(normal, value, self.constant(math.nan))

    def call(self, operation: str, x: Vector) -> Vector:
        """Apply `exp` or `log` out of line, which compiles faster where it runs only once."""
        function = self._function(f"volbayes_{operation}_{self.width}")
        if function.is_declaration:
            function.linkage = "internal"
            for attribute in ("noinline", "nounwind"):
                function.attributes.add(attribute)
            inner = Arithmetic(ir.IRBuilder(function.append_basic_block()), self.width)
            inner.builder.ret(getattr(inner, operation)(function.args[0]))
        return self.builder.call(function, [x])

    def _polynomial(self, coefficients: Sequence[float], x: Vector) -> Vector:
        """Estrin's scheme, whose chain of dependent steps is half as long as Horner's."""
        terms = [self.constant(coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            unpaired = terms[-1:] if len(terms) % 2 else []
            terms = [self.add(low, self.multiply(high, x)) for low, high in pairs] + unpaired
            x = self.square(x)
        return terms[0]

    def _function(self, name: str) -> Any:
        module = self.builder.module
        signature = ir.FunctionType(self.floats, [self.floats])
        return module.globals.get(name) or ir.Function(module, signature, name)

    def _to_bits(self, x: Vector) -> Vector:
        return self.builder.bitcast(x, self.integers)

    def _from_bits(self, bits: Vector) -> Vector:
        return self.builder.bitcast(bits, self.floats)
