"""What a variant of a kernel may assume about symbolic sizes, and the test for it on the host."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

from tvm import tirx

from ...tvm_compat.types import PrimExpr, Stmt
from . import builders, indices
from .code import Code, Value
from .indices import Index
from .integers import integer
from .stages import Formula, Tensor

# Sums of a few addresses in tensors up to this size still fit 32 bits.
ORDINARY_ELEMENTS = 2**28
_ANY_ELEMENTS = 2**62
# For choosing a schedule only: any schedule is right at any size.
_ESTIMATED_SIZE = 64
_ESTIMATED_BATCH = 2
_LARGEST_CONSTANT = 2**40
INDEX_DTYPES = ("int32", "int64")


def index_arithmetic(formula: Formula, operands: Sequence[Index]) -> Index | None:
    """Applies the formula's last operation to indices. None if no index can express it."""
    if formula.dtype not in INDEX_DTYPES:
        return None
    match formula.op, operands:
        case "constant", [] if abs(formula.number) < _LARGEST_CONSTANT:
            return indices.index(int(formula.number))
        case "Cast", [value]:
            return value
        case "Add" | "Sub", [left, right]:
            return indices.recombined(left + right if formula.op == "Add" else left - right)
        case "Mul", [left, right] if left.alignment * right.alignment < _LARGEST_CONSTANT:
            return left * right
        case "Min" | "Max", [left, right]:
            return (indices.minimum if formula.op == "Min" else indices.maximum)(left, right)
        case "FloorDiv" | "FloorMod" | "Div" | "Mod", [left, right] if right.low > 0:
            if formula.op.startswith("Floor") or left.low >= 0:
                return indices.divide(left, right)[formula.op.endswith("Mod")]
    return None


class Sizes:
    """The shapes of a function's tensors, as indices.

    An ordinary variant assumes that no tensor is empty or huge. It computes in 32 bits, and may
    read any element of a tensor ahead of the test that decides whether it is needed. Any other
    assumes only that no symbol is 0 which all `results` have as a size: there is no work then.
    """

    def __init__(
        self, tensors: Iterable[Tensor], ordinary: bool, results: Sequence[Tensor] = ()
    ) -> None:
        self.ordinary = ordinary
        self._in_all_results = {
            size
            for tensor in results
            for size in tensor.shape
            if all(size in r.shape for r in results)
        }
        self._tensors = [each for tensor in tensors for each in (tensor, tensor.whole) if each]
        self._axes = {size for tensor in self._tensors for size in tensor.shape}
        self._known: dict[Formula, Index] = {}
        self._batches: set[indices.Atom] = set()
        self._assumptions: dict[object, PrimExpr] = {}
        self._limit = ORDINARY_ELEMENTS if ordinary else _ANY_ELEMENTS
        for tensor in {tensor.shape: tensor for tensor in self._tensors}.values():
            self._assume_volume(tensor)

    def shape(self, tensor: Tensor) -> tuple[Index, ...]:
        return tuple(map(self._size, tensor.shape))

    def known(self, formula: Formula) -> Index | None:
        """The formula as an index, if it is a size or an integer parameter."""
        if formula in self._axes:
            return self._size(formula)
        is_integer = formula.op == "parameter" and formula.dtype in INDEX_DTYPES
        return self._parameter(formula) if is_integer else None

    def estimate(
        self, size: Index, batch: int = _ESTIMATED_BATCH, other: int = _ESTIMATED_SIZE
    ) -> int:
        """Returns a guess at the size, given one at a symbolic batch and at any other symbol."""
        guesses = (
            factor * math.prod(batch if a in self._batches else min(a.high, other) for a in product)
            for product, factor in size.terms.items()
        )
        return max(1, sum(guesses))

    def assumptions(self) -> PrimExpr | None:
        """What the host must test before it launches this variant, or None."""
        tests = self._assumptions.values()
        return reduce(tirx.And, tests) if tests else None

    def guarded(self, launches: Stmt) -> Stmt:
        """Returns the launches of a variant that is not ordinary, behind the test that it needs."""
        test = self.assumptions()
        return launches if test is None else builders.host_branch(test, launches)

    def _size(self, formula: Formula) -> Index:
        if formula.op == "parameter":
            return self._parameter(formula)
        if formula not in self._known:
            size = indices.as_size(self._evaluate(formula))
            if size.constant is None and self.ordinary:
                self._assume(formula, _on_host(formula), 1, self._limit)
                ((product, factor),) = size.terms.items()
                for atom in product:  # None is negative, so none is zero.
                    atom.low, atom.high = 1, max(1, min(atom.high, self._limit // factor))
            self._known[formula] = size
        return self._known[formula]

    def _evaluate(self, formula: Formula) -> Index:
        if formula.op == "parameter":
            return self._parameter(formula)
        operands = [self._evaluate(o) for o in formula.operands if o.dtype in INDEX_DTYPES]
        all_known = len(operands) == len(formula.operands)
        result = index_arithmetic(formula, operands) if all_known else None
        return self._opaque(formula, -self._limit) if result is None else result

    def _parameter(self, formula: Formula) -> Index:
        if formula not in self._known:
            is_positive = self.ordinary or formula in self._in_all_results
            lowest = int(is_positive) if formula in self._axes else -self._limit
            self._known[formula] = self._opaque(formula, lowest)
        return self._known[formula]

    def _opaque(self, formula: Formula, lowest: int) -> Index:
        node = _on_host(formula)
        if self.ordinary:
            self._assume(formula, node, lowest, self._limit)
        elif lowest > 0:
            self._assumptions[formula] = node >= lowest
        return indices.given(Value("int64", lambda: node), lowest, self._limit)

    def _assume_volume(self, tensor: Tensor) -> None:
        shape = self.shape(tensor)
        size = indices.volume(shape)
        if size.constant is not None:
            return
        if len(shape) > 2 and (batch := shape[0].atom) is not None:
            self._batches.add(batch)
        if self.ordinary:
            self._assume(size, reduce(tirx.Mul, map(_on_host, tensor.shape)), 1, self._limit)
            ((product, factor),) = size.terms.items()
            most = max(1, self._limit // factor)  # If the fixed sizes are huge, this never runs.
            for atom in product:
                atom.high = max(1, min(atom.high, most))
                if (product, most) not in atom.volumes:
                    atom.volumes.append((product, most))

    def _assume(self, key: object, node: PrimExpr, low: int, high: int) -> None:
        self._assumptions[key, low] = tirx.And(node >= low, node <= high)


def on_host(size: Index) -> PrimExpr:
    """Returns the size as an int64 expression of the host, for a launch or an allocation."""
    return integer(Code(), size).expression().astype("int64")


def _on_host(formula: Formula) -> PrimExpr:
    return _node(formula).astype("int64")


def _node(formula: Formula) -> PrimExpr:
    if formula.variable is not None:
        return formula.variable
    if formula.op == "constant":
        return tirx.const(formula.number, formula.dtype)
    return builders.operation(formula.op, formula.dtype, *map(_node, formula.operands))
