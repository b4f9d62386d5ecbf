"""Computes elements of tensors, several at a time so that they share loads and branches."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import cast

from ...offload.widening import wide_type
from . import arithmetic, indices, thread_groups
from .arithmetic import Scalar, as_value
from .code import Code, Register, Value
from .indices import Index, index
from .memory import Memory
from .stages import Combiner, Formula, Stage, Tensor
from .thread_groups import Accumulators, Gpu, ThreadGroup

Point = tuple[Index, ...]
Element = tuple[Scalar, ...]  # One for each output of a stage.


@dataclass(frozen=True, eq=False)
class Batch:
    """The values of the placeholders, at each of several points."""

    placeholders: Sequence[Mapping[Formula, Scalar]]


@dataclass(frozen=True)
class ThreadPosition:
    """The number of a thread in its block, and in its thread group."""

    gpu: Gpu
    group: ThreadGroup
    thread: Index
    member: Index


_ALONE = ThreadPosition(Gpu(1, 1), ThreadGroup(), index(0), index(0))


class Evaluator:
    """Writes the code for elements. A tensor that is not in memory is computed where it is read."""

    def __init__(
        self,
        code: Code,
        memory: Memory,
        producers: Mapping[Tensor, Stage],
        position: ThreadPosition = _ALONE,
    ) -> None:
        self.code, self.memory, self._producers, self._position = code, memory, producers, position
        self._top = code.depth
        self.conditional = False  # Whether the result is needed only under a condition.
        self._speculative = False  # Whether that condition is tested only after the loads.

    def elements(self, stage: Stage, points: Sequence[Point]) -> list[Element]:
        missing = [p for p in dict.fromkeys(points) if self.code.recall((stage, p)) is None]
        if missing and stage.reduction is None:
            placeholders = [dict(zip(stage.axes, point, strict=True)) for point in missing]
            self._remember(stage, missing, self.evaluate(stage.values, placeholders))
        elif missing:
            self.reduce(stage, missing)
        return [cast(Element, self.code.recall((stage, point))) for point in points]

    def store(self, stage: Stage, points: Sequence[Point]) -> None:
        """Stores the stage's outputs at these points."""
        elements = self.elements(stage, points)
        for output, tensor in enumerate(stage.outputs):
            values = (as_value(self.code, element[output], tensor.dtype) for element in elements)
            self.memory.store(self.code, tensor, dict(zip(points, values, strict=True)))

    def evaluate(
        self, formulas: Sequence[Formula], placeholders: Sequence[Mapping[Formula, Scalar]]
    ) -> list[Element]:
        """Returns the formulas' values for each assignment to the placeholders."""
        batch = Batch(placeholders)
        columns = [self._evaluate(formula, batch) for formula in formulas]
        return [tuple(column[row] for column in columns) for row in range(len(placeholders))]

    def load(self, tensor: Tensor, points: Sequence[Point]) -> Sequence[Scalar]:
        shape = self.memory.sizes.shape(tensor)
        addresses = [indices.flatten(point, shape) for point in points]
        return self.memory.load(self.code, tensor, addresses, self._speculative)

    def extents(self, stage: Stage, point: Point) -> Point:
        """Returns the extents of the stage's reduction at one of its elements."""
        assert stage.reduction is not None
        placeholders = dict(zip(stage.axes, point, strict=True))
        (sizes,) = self.evaluate(stage.reduction.extents, [placeholders])
        unknown = index(2**62)
        return tuple(
            indices.as_size(arithmetic.as_coordinate(self.code, s, unknown)) for s in sizes
        )

    def is_common(self, points: Sequence[Point]) -> bool:
        """Tells whether the whole group needs these points, whatever the loops and conditions."""
        roots = (coordinate.roots for point in points for coordinate in point)
        return not self.conditional and all(map(self.code.varying.isdisjoint, roots))

    def reduce(self, stage: Stage, points: Sequence[Point]) -> None:
        """Computes and remembers elements of a reduction, with the whole group if possible."""
        common, group = self.is_common(points), self._position.group
        position = (
            self._position if common else replace(self._position, group=replace(group, size=1))
        )
        with self.code.outside(self._top if common else self.code.depth):
            alike = defaultdict(list)
            for point in points:
                alike[self.extents(stage, point)].append(point)
            for extents, same in alike.items():
                self._remember(stage, same, self._totals(stage, same, extents, position))

    def _totals(
        self, stage: Stage, points: Sequence[Point], extents: Point, position: ThreadPosition
    ) -> list[Accumulators]:
        assert stage.reduction is not None
        code, group, reduction = self.code, position.group, stage.reduction
        axes, combine = (*stage.axes, *reduction.axes), partial(self._combine, reduction.combiner)
        (identity,) = self._values(reduction.combiner.identities, [{}])
        registers = [[code.register(value.dtype) for value in identity] for _ in points]
        for row in registers:
            self._write(row, identity)
        member = position.member if group.size > 1 else index(0)
        if reduction.splits > 1:
            (split,) = {point[0] for point in points}
            member += split * group.size
        for chunks in thread_groups.sweep(
            code, extents, group, member, group.size * reduction.splits
        ):
            inner = [term for chunk in chunks for term in chunk.points]
            placeholders = [
                dict(zip(axes, p + term, strict=True)) for p in points for term in inner
            ]
            terms = iter(self._values(stage.values, placeholders))
            for row in registers:
                parts = []
                for chunk in chunks:
                    part = reduce(combine, [next(terms) for _ in chunk.points])
                    choose = partial(arithmetic.select, code, chunk.valid)
                    masked = map(choose, part, identity, (value.dtype for value in part))
                    parts.append(cast(Accumulators, tuple(masked)))
                if parts:
                    self._write(row, combine(tuple(map(code.read, row)), reduce(combine, parts)))
        totals = [tuple(map(code.read, row)) for row in registers]
        return thread_groups.join(code, position.gpu, group, position.thread, totals, combine)

    def _combine(self, combiner: Combiner, left: Accumulators, right: Accumulators) -> Accumulators:
        placeholders = dict(zip(combiner.left + combiner.right, left + right, strict=True))
        return self._values(combiner.results, [placeholders])[0]

    def _values(
        self, formulas: Sequence[Formula], placeholders: Sequence[Mapping[Formula, Scalar]]
    ) -> list[Accumulators]:
        dtypes, convert = [formula.dtype for formula in formulas], partial(as_value, self.code)
        return [tuple(map(convert, row, dtypes)) for row in self.evaluate(formulas, placeholders)]

    def _write(self, registers: Sequence[Register], values: Sequence[Value]) -> None:
        for register, value in zip(registers, values, strict=True):
            self.code.write(register, value)

    def _remember(self, stage: Stage, points: Sequence[Point], elements: Sequence[Element]) -> None:
        for point, element in zip(points, elements, strict=True):
            self.code.remember((stage, point), element)

    def _evaluate(self, formula: Formula, batch: Batch) -> Sequence[Scalar]:
        if formula.op == "placeholder":
            return [placeholders[formula] for placeholders in batch.placeholders]
        if (results := self.code.recall((formula, batch))) is None:
            self.code.remember((formula, batch), results := self._compute(formula, batch))
        return cast(Sequence[Scalar], results)

    def _compute(self, formula: Formula, batch: Batch) -> Sequence[Scalar]:
        code, count = self.code, len(batch.placeholders)
        if (size := self.memory.sizes.known(formula)) is not None:
            return [size] * count
        if (variable := formula.variable) is not None:
            value = Value(formula.dtype, lambda: variable)
            return [as_value(code, value, formula.dtype)] * count
        if formula.is_lazy:
            return self._choose(formula, batch)
        columns = [self._evaluate(operand, batch) for operand in formula.operands]
        rows = list(zip(*columns, strict=True)) if columns else [()] * count
        if (tensor := formula.tensor) is None:
            results = {row: arithmetic.apply(code, formula, row) for row in dict.fromkeys(rows)}
            return [results[row] for row in rows]
        shape, within = self.memory.sizes.shape(tensor), partial(arithmetic.as_coordinate, code)
        points = [tuple(map(within, row, shape)) for row in rows]
        if tensor in self.memory:
            return self.load(tensor, points)
        stage = self._producers[tensor]
        return [element[stage.outputs.index(tensor)] for element in self.elements(stage, points)]

    def _choose(self, formula: Formula, batch: Batch) -> list[Scalar]:
        """Evaluates a choice. Padding selects after it loads, so that windows share loads."""
        test, *sides = formula.operands
        speculate = self.memory.sizes.ordinary and not all(side.tensors for side in sides)
        groups: dict[Scalar | None, list[int]] = defaultdict(list)
        conditions = [arithmetic.as_condition(scalar) for scalar in self._evaluate(test, batch)]
        for row, condition in enumerate(conditions):
            groups[None if speculate else condition].append(row)
        results: dict[int, Scalar] = {}
        with self._under_condition(speculate and not all(c is True for c in conditions)):
            for key, rows in groups.items():
                if isinstance(key, Value):
                    results |= self._branch(key, sides, batch, rows)
                    continue
                chosen, otherwise = (
                    self._at(side, batch, [row for row in rows if conditions[row] is not never])
                    for side, never in zip(sides, (False, True), strict=True)
                )
                for row in rows:
                    pair = chosen.get(row, False), otherwise.get(row, False)
                    results[row] = arithmetic.select(
                        self.code, conditions[row], *pair, formula.dtype
                    )
        return [results[row] for row in range(len(conditions))]

    def _branch(
        self, condition: Value, sides: Sequence[Formula], batch: Batch, rows: Sequence[int]
    ) -> dict[int, Scalar]:
        registers = {row: self.code.register(wide_type(sides[0].dtype)) for row in rows}

        def write(side: Formula) -> None:
            for row, scalar in self._at(side, batch, rows).items():
                self.code.write(registers[row], as_value(self.code, scalar, side.dtype))

        self.code.branch(condition, partial(write, sides[0]), partial(write, sides[1]))
        return {row: self.code.read(register) for row, register in registers.items()}

    def _at(self, formula: Formula, batch: Batch, rows: Sequence[int]) -> dict[int, Scalar]:
        if len(rows) < len(batch.placeholders):
            batch = Batch([batch.placeholders[row] for row in rows])
        return dict(zip(rows, self._evaluate(formula, batch), strict=True)) if rows else {}

    @contextmanager
    def _under_condition(self, speculative: bool) -> Iterator[None]:
        before = self.conditional, self._speculative
        self.conditional, self._speculative = True, speculative or self._speculative
        yield
        self.conditional, self._speculative = before
