"""Exact derivatives of recorded formulas.

Within a step the chain rule runs backwards, which is cheap for one output. Across steps the
derivatives of the state are carried forwards, so memory does not grow with the series.
"""

from collections.abc import Callable, Sequence

import numpy as np

from volbayes.simd.expression import Expression, Loop, Result, Value, in_dependency_order, loop_of

Slopes = dict[int, Value]
"""Derivatives by the position of the variable; those that are always zero are left out."""

# Each rule takes the result's weight, the result and the operands, and weighs each operand.
_RULES: dict[str, Callable[..., tuple[Value, ...]]] = {
    "add": lambda weight, y, a, b: (weight, weight),
    "subtract": lambda weight, y, a, b: (weight, -weight),
    "multiply": lambda weight, y, a, b: (weight * b, weight * a),
    "reciprocal": lambda weight, y, x: (-weight * y**2,),
    "square": lambda weight, y, x: (weight * 2 * x,),
    "sqrt": lambda weight, y, x: (weight * 0.5 / y,),
    "exp": lambda weight, y, x: (weight * y,),
    "log": lambda weight, y, x: (weight / x,),
    "absolute": lambda weight, y, x: (np.where(x < 0, -weight, weight),),
    "where": lambda weight, y, test, a, b: (
        None,
        np.where(test, weight, 0.0),
        np.where(test, 0.0, weight),
    ),
}


class Derivative:
    """Differentiates with respect to some of a kernel's inputs."""

    def __init__(self, variables: Sequence[Expression]) -> None:
        self._count = len(variables)
        self._slopes: dict[Expression, Slopes] = {x: {i: 1.0} for i, x in enumerate(variables)}
        self._extended: set[Loop] = set()

    def of(self, value: Value) -> list[Value]:
        """Return the derivative of `value` with respect to each variable."""
        slopes = self._slopes_of(value)
        return [slopes.get(i, 0.0) for i in range(self._count)]

    def _slopes_of(self, value: Value) -> Slopes:
        if not isinstance(value, Expression):
            return {}
        if value.loop:
            self._extend(value.loop)
        if value not in self._slopes:
            if isinstance(value, Result):
                self._slopes[value] = self._slopes_after_loop(value)
            else:
                self._slopes[value] = self._chain(_partials(value)) if value.operands else {}
        return self._slopes[value]

    def _chain(self, partials: dict[Expression, Value]) -> Slopes:
        slopes: Slopes = {}
        for leaf, partial in partials.items():
            for position, slope in self._slopes_of(leaf).items():
                slopes[position] = slopes.get(position, 0.0) + partial * slope
        return slopes

    def _slopes_after_loop(self, result: Result) -> Slopes:
        loop = result.source
        if result.operation == "total":
            slopes = self._slopes_of(loop.terms[result.index])
            return {position: loop.total(slope) for position, slope in slopes.items()}
        slopes = self._slopes_of(loop.carries[result.index].current)
        return {position: Result("final", loop, slope.index) for position, slope in slopes.items()}

    def _extend(self, loop: Loop) -> None:
        """Make the loop carry the derivatives of its state."""
        if loop in self._extended:
            return
        self._extended.add(loop)
        carries = [(carry, _partials(carry.following)) for carry in loop.carries]
        for carry, _ in carries:
            initial = self._slopes_of(carry.initial)
            self._slopes[carry.current] = dict(
                zip(initial, loop.carry(initial.values()), strict=True)
            )
        # Dependence on a variable spreads through the state by one link a step.
        spreading = True
        while spreading:
            spreading = False
            for carry, partials in carries:
                slopes = self._slopes[carry.current]
                for position in sorted(self._chain(partials).keys() - slopes.keys()):
                    (slopes[position],) = loop.carry([0.0])
                    spreading = True
        for carry, partials in carries:
            slopes, following = self._slopes[carry.current], self._chain(partials)
            loop.advance(list(slopes.values()), [following.get(i, 0.0) for i in slopes])


def _partials(value: Value) -> dict[Expression, Value]:
    """Return the derivatives of `value` by the inputs, state and constants of its own step."""

    def is_leaf(node: Expression) -> bool:
        return not node.operands or node.loop is not loop_of(value)

    weights: dict[Expression, Value] = {value: 1.0} if isinstance(value, Expression) else {}
    for node in reversed(list(in_dependency_order([value], is_leaf))):
        if is_leaf(node) or node not in weights:
            continue
        shares = _RULES[node.operation](weights.pop(node), node, *node.operands)
        for operand, share in zip(node.operands, shares, strict=True):
            if isinstance(operand, Expression) and share is not None:
                weights[operand] = weights.get(operand, 0.0) + share
    return weights
