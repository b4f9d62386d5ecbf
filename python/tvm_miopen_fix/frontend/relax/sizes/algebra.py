"""Computes with symbolic sizes, and keeps the expressions as short as the model allows."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import Size
from ...onnx.limits import MOST_ELEMENTS
from .expressions import (
    POLYNOMIAL,
    Number,
    as_expression,
    as_python,
    complexity,
    describe,
    equal,
    fingerprint,
    is_number,
    is_symbol,
    kind_of,
    operands_of,
    parts_of,
    select,
)
from .magnitudes import Magnitudes, within_limit
from .quotients import cancel, whole_part
from .samples import Samples

_LARGEST_SIZE = 2**40
_LONGEST_EXPRESSION = 48  # A longer one gets a symbol, or each later size would repeat it.


class Algebra:
    """What is known of one model's sizes.

    Args:
        check: Has a condition checked at run time. The other arguments say what is needed, and
            how the error words the condition.
        bind: Has an expression computed at run time, as the value of a new symbol.
    """

    def __init__(
        self, check: Callable[[Number, str, str], None], bind: Callable[[Size, Size], None]
    ) -> None:
        self._check, self._bind = check, bind
        self._analyzer = tir.analysis().Analyzer()
        self._unaided = tir.analysis().Analyzer()
        self._checked: set[int] = set()
        self._names: dict[int, Size] = {}
        self._magnitudes = Magnitudes()
        self.samples = Samples()
        self.symbols: dict[int, Size] = {}  # Those in scope, by fingerprint.
        self._counter = itertools.count()

    def symbol(self, name: str | None = None) -> Size:
        """A new size: that of an input if it has a name, else one that is found at run time."""
        symbol = tir.size_symbol(name or f"computed_{next(self._counter)}")
        self._analyzer.update(symbol, tir.analysis().ConstIntBound(0, _LARGEST_SIZE))
        if name:
            self.samples.add_input_size(symbol)
        self.symbols[fingerprint(symbol)] = symbol
        return symbol

    @contextmanager
    def branch(self) -> Iterator[None]:
        """What is checked or named inside does not hold outside."""
        saved = self.samples, self._checked, self._names, self.symbols
        magnitudes, self._magnitudes = self._magnitudes, self._magnitudes.copy()
        self.samples, self._checked = self.samples.copy(), set(self._checked)
        self._names, self.symbols = dict(self._names), dict(self.symbols)
        try:
            yield
        finally:
            self.samples, self._checked, self._names, self.symbols = saved
            self._magnitudes = magnitudes

    def simplify(self, number: Number) -> Size:
        """Returns a size or a condition in its shortest form. A float stays as it is."""
        is_final = is_number(number := as_python(number)) or tir.dtype_of(number).startswith(
            "float"
        )
        return cast(Size, number if is_final else as_python(self._analyzer.simplify(number)))

    def adopt(self, size: Size) -> bool:
        """Takes note of symbols that one of TVM's converters made. Tells whether there were any."""
        new = [p for p in parts_of(size) if is_symbol(p) and fingerprint(p) not in self.symbols]
        self.symbols.update((fingerprint(symbol), symbol) for symbol in new)
        return bool(new)

    def same(self, left: Size, right: Size) -> bool:
        """Whether TVM can see that two sizes are equal, wherever they stand."""
        if is_number(left) and is_number(right):
            return bool(left == right)
        return bool(self._unaided.can_prove_equal(as_expression(left), as_expression(right)))

    def require(self, condition: Number, need: str) -> bool:
        """Has a condition checked at run time, unless it is sure. False if it can never hold."""
        if is_number(condition := self.simplify(condition)):
            return bool(condition)
        if (key := fingerprint(condition)) not in self._checked:
            self._checked.add(key)
            self._check(condition, need, describe(condition))
            self.samples.assume(condition)
        return True

    def require_countable(self, shape: Sequence[Size]) -> None:
        """Has the limit on elements checked at run time, if their number could overflow."""
        if all(map(is_number, shape)) or not self._magnitudes.may_overflow(shape):
            return
        if (key := fingerprint(condition := within_limit(shape))) not in self._checked:
            self._checked.add(key)
            product = " * ".join(describe(size, nested=True) for size in shape)
            self._check(condition, "asks for too many elements", f"{product} <= {MOST_ELEMENTS}")
            self._magnitudes.note(shape)

    def note_input(self, shape: Sequence[Size]) -> None:
        """An input lies in memory, so its sizes can be too large only if one of them is 0."""
        if sum(not is_number(size) or not size for size in shape) > 1:
            self.require_countable(shape)
        else:
            self._magnitudes.note(shape)

    def require_equal(self, size: Size, wanted: Size, need: str) -> bool:
        if is_symbol(size) and not is_number(wanted):
            self.samples.define(size, wanted)
        return self.require(equal(size, wanted), need)

    def decide(self, condition: Number, *, with_empty_inputs: bool = False) -> Number:
        """True or False if all likely sizes agree, which is then checked; else the condition."""
        if is_number(condition := self.simplify(condition)):
            return bool(condition)
        outcomes = self.samples.values(condition, with_empty_inputs=with_empty_inputs)
        if outcomes.all() or not outcomes.any():
            assumed = condition if outcomes.all() else tirx.Not(condition)
            self.require(assumed, "was compiled for usual sizes (fix others with --shape)")
            return bool(outcomes.all())
        return condition

    def may_be_negative(self, size: Size) -> bool:
        """Whether it is for some likely sizes. Each expression is looked at once."""
        if (key := fingerprint(size)) in self._checked:
            return False
        self._checked.add(key)
        return bool(np.any(self.samples.values(size, with_empty_inputs=True) < 0))

    def minimum(self, left: Size, right: Size) -> Size:
        smaller = self._smaller(left, right)
        return self.simplify(tirx.min(left, right)) if smaller is None else (left, right)[smaller]

    def maximum(self, left: Size, right: Size) -> Size:
        smaller = self._smaller(left, right)
        return self.simplify(tirx.max(left, right)) if smaller is None else (right, left)[smaller]

    def _smaller(self, left: Number, right: Number) -> int | None:
        """The position of the one that is never the larger."""
        for position, (low, high) in enumerate([(left, right), (right, left)]):
            condition = self.simplify(low <= high)
            if self.samples.values(condition).all() and self.decide(condition):
                return position
        return None

    def floor_divide(self, dividend: Size, divisor: Size) -> Size:
        if is_number(divisor):
            return self.simplify(dividend // divisor)
        if (quotient := cancel(dividend, divisor)) is not None:
            return self.simplify(quotient)
        # Sizes are computed before they are checked, and a division by 0 would end the process.
        return self.simplify(as_expression(dividend) // select(equal(divisor, 0), 1, divisor))

    def truncate_divide(self, dividend: Size, divisor: Size) -> Size:
        """Rounds towards zero, as ONNX's Div does."""
        negative = [self.decide(size < 0) for size in (dividend, divisor)]
        quotient = self.floor_divide(
            select(negative[0], -dividend, dividend), select(negative[1], -divisor, divisor)
        )
        signed = select(negative[0], -quotient, quotient)
        return self.simplify(select(negative[1], -signed, signed))

    def product(self, sizes: Sequence[Size]) -> Size:
        return self.simplify(math.prod(sizes))

    def to_integer(self, number: Number) -> Size:
        """Cuts off the fraction, as a cast does."""
        if is_number(number := as_python(number)):
            return int(number)
        if not tir.dtype_of(number).startswith("float"):
            return self.simplify(number.astype("int64"))
        exact = whole_part(number, self.floor_divide, self.truncate_divide)
        return self._named(number.astype("int64")) if exact is None else self.simplify(exact)

    def as_size(self, size: Size) -> Size:
        """Ready to stand in a shape or an index.

        TVM takes minutes to lower a kernel whose sizes have choices or divisions by sizes in them,
        so the host computes such parts and gives them symbols.
        """
        size = self._tamed(self.simplify(size))
        return self._named(size) if complexity(size) > _LONGEST_EXPRESSION else size

    def _tamed(self, size: Size) -> Size:
        size = cast(Size, as_python(size))
        if is_number(size) or is_symbol(size):
            return size
        kind, operands = kind_of(size), operands_of(size)
        if kind in POLYNOMIAL:
            return cast(Size, POLYNOMIAL[kind](*map(self._tamed, operands)))
        if kind == "FloorDiv" and isinstance(divisor := as_python(operands[1]), int):
            return self._tamed(operands[0]) // divisor
        return self._named(size)

    def _named(self, size: Size) -> Size:
        """The same value from new symbols, which TVM takes to be not negative."""
        if (key := fingerprint(size)) not in self._names:
            self.require_countable([size])
            is_signed = np.any(self.samples.values(size) < 0)
            if not is_signed:
                self.require(size >= 0, "needs a size that is not negative")
            parts = [tirx.max(size, 0), tirx.max(-size, 0)] if is_signed else [size]
            symbols = [self.symbol() for _ in parts]
            for symbol, part in zip(symbols, parts, strict=True):
                self._bind(symbol, part)
                self.samples.define(symbol, part)
                self._magnitudes.define(symbol, part)
            self._names[key] = symbols[0] - symbols[1] if is_signed else symbols[0]
        return self._names[key]
