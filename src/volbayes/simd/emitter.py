"""Writes a recorded formula as the body of a Numba function, for one block of lanes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from volbayes.simd.arithmetic import Arithmetic, Vector
from volbayes.simd.expression import Expression, Loop, Result, Value, in_dependency_order, loop_of

_integer = ir.IntType(64)


class Arguments(NamedTuple):
    """A kernel's arrays; `Kernel.__call__` describes them. Lanes are always the last axis."""

    inputs: Any
    shared: Any
    table: Any
    bounds: Any
    offsets: Any
    streams: Any
    outputs: Any
    records: Any


class Emitter:
    """Emits each expression once, and outside its loop where it does not vary."""

    def __init__(self, builder: Any, width: int, arrays: Arguments, lane: Any) -> None:
        self._builder = builder
        self._vectors = Arithmetic(builder, width)
        self._arrays = arrays
        self._lane = lane
        self._emitted: dict[Expression, Vector] = {}
        self._results: dict[Loop, dict[str, list[Vector]]] = {}
        self._records: Sequence[Value] = ()
        self._row = self._step = None

    def emit(self, outputs: Sequence[Value], records: Sequence[Value]) -> None:
        """Compute and store the outputs, and the records at each step of their loop."""
        self._records = records
        for loop in filter(None, map(loop_of, records)):
            self._run(loop)
        for index, output in enumerate(outputs):
            self._store(self._value(output), self._arrays.outputs, _integer(index))

    def _value(self, value: Value) -> Vector:
        if not isinstance(value, Expression):
            return self._vectors.constant(float(value))
        for node in in_dependency_order([value], self._emitted.__contains__):
            if node not in self._emitted:
                self._emitted[node] = self._operation(node)
        return self._emitted[value]

    def _operation(self, node: Expression) -> Vector:
        index, arrays = _integer(node.index), self._arrays
        if isinstance(node, Result):
            return self._run(node.source)[node.operation][node.index]
        if node.operation == "input":
            return self._load(arrays.inputs, index)
        if node.operation == "stream":
            return self._load(arrays.streams, index, self._step)
        if node.operation == "shared":
            return self._vectors.gather([self._scalar(arrays.shared, index)])
        if node.operation == "column":
            rows = self._window_rows() if node.loop and node.loop.windows else [self._row]
            return self._vectors.gather([self._scalar(arrays.table, index, row) for row in rows])
        operands = [self._value(operand) for operand in node.operands]
        if node.operation in ("exp", "log") and not node.loop:
            return self._vectors.call(node.operation, *operands)
        return getattr(self._vectors, node.operation)(*operands)

    def _window_rows(self) -> list[Any]:
        add = self._builder.add
        lanes = (add(self._lane, _integer(i)) for i in range(self._vectors.width))
        return [add(self._row, self._scalar(self._arrays.offsets, lane)) for lane in lanes]

    def _run(self, loop: Loop) -> dict[str, list[Vector]]:
        if loop in self._results:
            return self._results[loop]
        builder, vectors = self._builder, self._vectors
        records = {i: value for i, value in enumerate(self._records) if loop_of(value) is loop}
        splits = [_split_logs(term) for term in loop.terms]
        following = [carry.following for carry in loop.carries]
        body = [*following, *loop.terms, *records.values()]
        body += [part for rest, logs in splits for part in (rest, *logs.values())]
        for node in in_dependency_order(body, lambda node: node.loop is None):
            if node.loop is None:
                self._value(node)
        state = [_Variable(builder, self._value(carry.initial)) for carry in loop.carries]
        sums = [_Variable(builder, vectors.constant(0.0)) for _ in splits]
        products = [{factor: _LogSum(vectors) for factor in logs} for _, logs in splits]

        first, end = (self._scalar(self._arrays.bounds, _integer(loop.span + i)) for i in (0, 1))
        count = builder.sub(end, first)
        with cgutils.for_range(builder, count) as steps:
            self._step, self._row = steps.index, builder.add(first, steps.index)
            for carry, variable in zip(loop.carries, state, strict=True):
                self._emitted[carry.current] = variable.get()
            for variable, value in zip(state, following, strict=True):
                variable.set(self._value(value))
            for (rest, _), total, factors in zip(splits, sums, products, strict=True):
                total.set(vectors.add(total.get(), self._value(rest)))
                for factor, product in factors.items():
                    product.include(self._value(factor))
            for index, value in records.items():
                self._store(self._value(value), self._arrays.records, _integer(index), self._step)

        totals = [total.get() for total in sums]
        for i, (_, logs) in enumerate(splits):
            for factor, weight in logs.items():
                weighted = vectors.multiply(self._value(weight), products[i][factor].total(count))
                totals[i] = vectors.add(totals[i], weighted)
        self._results[loop] = {"final": [variable.get() for variable in state], "total": totals}
        return self._results[loop]

    def _address(self, array: Any, *indices: Any) -> Any:
        builder, position = self._builder, _integer(0)
        for size, index in zip(cgutils.unpack_tuple(builder, array.shape), indices, strict=True):
            position = builder.add(builder.mul(position, size), index)
        return builder.gep(array.data, [position])

    def _scalar(self, array: Any, *indices: Any) -> Any:
        return self._builder.load(self._address(array, *indices))

    def _lanes_at(self, array: Any, *indices: Any) -> Any:
        address = self._address(array, *indices, self._lane)
        return self._builder.bitcast(address, self._vectors.floats.as_pointer())

    def _load(self, array: Any, *indices: Any) -> Vector:
        return self._builder.load(self._lanes_at(array, *indices), align=8)

    def _store(self, vector: Vector, array: Any, *indices: Any) -> None:
        self._builder.store(vector, self._lanes_at(array, *indices), align=8)


class _Variable:
    """A vector that changes from step to step."""

    def __init__(self, builder: Any, initial: Vector) -> None:
        self._builder = builder
        self._slot = cgutils.alloca_once_value(builder, initial)

    def get(self) -> Vector:
        return self._builder.load(self._slot)

    def set(self, value: Vector) -> None:
        self._builder.store(value, self._slot)


class _LogSum:
    """A sum of logs, taken as one log of a running product.

    The product's exponent moves to a counter at every step, so it cannot underflow or overflow
    unless one factor does, and then the sum is NaN, as that factor's log would be.
    """

    def __init__(self, vectors: Arithmetic) -> None:
        self._vectors = vectors
        self._mantissa, self._lowest, self._sum = (
            _Variable(vectors.builder, vectors.constant(1.0)) for _ in range(3)
        )
        self._exponents = _Variable(vectors.builder, vectors.integer(0))

    def include(self, factor: Vector) -> None:
        vectors = self._vectors
        product = vectors.builder.fmul(self._mantissa.get(), factor)
        mantissa, exponent = vectors.split(product)
        self._mantissa.set(mantissa)
        self._exponents.set(vectors.builder.add(self._exponents.get(), exponent))
        lowest = self._lowest.get()
        self._lowest.set(vectors.where(vectors.less(product, lowest), product, lowest))
        # Unlike a maximum, a sum also remembers NaN.
        self._sum.set(vectors.builder.fadd(self._sum.get(), product))

    def total(self, count: Any) -> Vector:
        vectors = self._vectors
        total = vectors.add(
            vectors.call("log", self._mantissa.get()),
            vectors.log_of_exponents(self._exponents.get(), count),
        )
        return vectors.nan_unless_normal(total, self._lowest.get(), self._sum.get())


def _split_logs(term: Value) -> tuple[Value, dict[Expression, Value]]:
    """Write a term as rest + sum of weight * log(factor), with weights that do not vary."""
    if not loop_of(term):
        return term, {}
    if term.operation == "log":
        return 0.0, {term.operands[0]: 1.0}
    if term.operation in ("add", "subtract"):
        parts = list(
            zip(term.operands, (1.0, 1.0 if term.operation == "add" else -1.0), strict=True)
        )
    elif term.operation == "multiply" and not all(map(loop_of, term.operands)):
        parts = [term.operands if loop_of(term.operands[0]) else term.operands[::-1]]
    else:
        return term, {}
    rest: Value = 0.0
    logs: dict[Expression, Value] = {}
    for part, scale in parts:
        part_rest, part_logs = _split_logs(part)
        rest = rest + scale * part_rest
        for factor, weight in part_logs.items():
            logs[factor] = logs.get(factor, 0.0) + scale * weight
    return (rest, logs) if logs else (term, {})
