"""Writes straight-line code, branches and loops, and computes no value twice."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar, cast

from tvm import tirx

from ...offload import opaque_arithmetic
from ...tvm_compat.types import Buffer, PrimExpr, Stmt
from . import builders
from .indices import Atom, Index, counter, index

_Result = TypeVar("_Result")
# Longer expressions are cut, because TVM's simplifier visits a subexpression many times.
_DEEPEST_EXPRESSION = 6
_REGISTERS_PER_ARRAY = 32


@dataclass(eq=False)
class _Scope:
    steps: list["Value | Callable[[], Stmt]"] = field(default_factory=list)
    known: dict[Hashable, object] = field(default_factory=dict)


@dataclass(eq=False)
class Value:
    """A scalar that never changes. It gets a register, unless one nearby expression uses it."""

    dtype: str
    build: Callable[..., PrimExpr]
    operands: Sequence["Value"] = ()
    scope: _Scope | None = None
    needs_register: bool = False
    uses: int = 0
    depth: int = 0
    loaded: PrimExpr | None = None  # The load of its register, once it has one.

    def expression(self) -> PrimExpr:
        if self.loaded is not None:
            return self.loaded
        return self.build(*(operand.expression() for operand in self.operands))


@dataclass(frozen=True)
class Register:
    """A scalar that may change."""

    array: Buffer
    position: int

    def load(self) -> PrimExpr:
        return tirx.BufferLoad(self.array, [self.position])

    def store(self, value: PrimExpr) -> Stmt:
        return tirx.BufferStore(self.array, value, [self.position])


class Code:
    """The body of one kernel.

    Registers are elements of local arrays. TVM would substitute variables back into their uses,
    which takes exponential time; LLVM turns the arrays into machine registers.
    """

    def __init__(self) -> None:
        self._scopes = [_Scope()]
        self._all_scopes = list(self._scopes)
        self._arrays: list[Buffer] = []
        self._last_register: dict[str, Register] = {}
        self._constants: dict[Hashable, Value] = {}
        self.operations = 0
        # Atoms that differ within a thread group, or that exist only inside a loop or a branch.
        self.varying: set[Atom] = set()
        # If set, it is added to each loop's count, so that LLVM unrolls none.
        self.hidden_zero: Value | None = None

    def recall(self, key: Hashable) -> object:
        for scope in reversed(self._scopes):
            if (result := scope.known.get(key)) is not None:
                return result
        return None

    def remember(self, key: Hashable, result: object) -> None:
        self._scopes[-1].known[key] = result

    def once(self, key: Hashable, make: Callable[[], _Result]) -> _Result:
        """The result of `make`, or what it gave earlier in this scope or one around it."""
        if (result := self.recall(key)) is None:
            self.remember(key, result := make())
        return cast(_Result, result)

    def constant(self, dtype: str, number: float) -> Value:
        value = Value(dtype, lambda: tirx.const(number, dtype))
        return self._constants.setdefault((dtype, repr(number)), value)

    def value(
        self, dtype: str, build: Callable[..., PrimExpr], *operands: Value, now: bool = False
    ) -> Value:
        """Returns the value that `build` makes. With `now`, it is computed here, not at its use."""
        self._use(operands)
        depth = 1 + max((o.depth for o in operands if not o.needs_register), default=0)
        keep = now or depth >= _DEEPEST_EXPRESSION
        value = Value(dtype, build, operands, self._scopes[-1], keep, depth=depth)
        self._scopes[-1].steps.append(value)
        self.operations += 1
        return value

    def apply(self, op: str, dtype: str, *operands: Value) -> Value:
        """Applies one of TIR's operators or pure intrinsics."""
        build = partial(builders.operation, op, dtype)
        return self.once((op, dtype, operands), lambda: self.value(dtype, build, *operands))

    def apply_to_data(self, op: str, dtype: str, *operands: Value) -> Value:
        """Like `apply`, for the values of tensors, to which TVM's algebra does not apply."""

        def build(*given: PrimExpr) -> PrimExpr:
            opaque = opaque_arithmetic.operation(op, dtype, *given)
            return builders.operation(op, dtype, *given) if opaque is None else opaque

        if op.endswith(("Div", "Mod")) and "int" in dtype:  # Its lowering repeats them many times.
            for operand in operands:
                operand.needs_register = True
        return self.once(("data", op, dtype, operands), lambda: self.value(dtype, build, *operands))

    def cast(self, value: Value, dtype: str) -> Value:
        return value if value.dtype == dtype else self.apply("Cast", dtype, value)

    def select(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        return self.apply("Select", chosen.dtype, condition, *map(self._named, (chosen, otherwise)))

    def _named(self, value: Value) -> Value:
        """Binds a value to a variable. TVM would turn a select between two loads into a branch."""
        if value in self._constants.values():
            return value

        def bind() -> Value:
            variable = tirx.Var("value", value.dtype)
            value.needs_register = True
            self.do(lambda node: tirx.Bind(variable, node), value)
            return Value(value.dtype, lambda: variable)

        return self.once(("named", value), bind)

    def do(self, build: Callable[..., Stmt], *operands: Value) -> None:
        """Adds the statement that `build` makes of the operands' expressions."""
        self._use(operands)
        self._scopes[-1].steps.append(lambda: build(*(o.expression() for o in operands)))

    def array(self, dtype: str, size: int, scope: str = "local") -> Buffer:
        self._arrays.append(builders.new_buffer(f"{scope}{len(self._arrays)}", dtype, size, scope))
        return self._arrays[-1]

    def register(self, dtype: str) -> Register:
        last = self._last_register.get(dtype)
        if last is None or last.position + 1 == _REGISTERS_PER_ARRAY:
            last = Register(self.array(dtype, _REGISTERS_PER_ARRAY), -1)
        self._last_register[dtype] = Register(last.array, last.position + 1)
        return self._last_register[dtype]

    def read(self, register: Register) -> Value:
        return self.value(str(register.array.dtype), register.load, now=True)

    def write(self, register: Register, value: Value) -> None:
        self.do(register.store, value)

    @contextmanager
    def when(self, condition: Value | bool) -> Iterator[None]:
        if condition is True:
            yield
            return
        with self._nested() as body:
            yield
        if isinstance(condition, Value):
            condition.needs_register = True  # Or TVM tries to solve it.
            self.do(lambda test: tirx.IfThenElse(test, self._render(body), None), condition)

    def branch(
        self, condition: Value, then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        condition.needs_register = True
        bodies = []
        for write in (then, otherwise):
            with self._nested() as body:
                write()
            bodies.append(body)
        self.do(lambda test: tirx.IfThenElse(test, *map(self._render, bodies)), condition)

    @contextmanager
    def loop(self, extent: Index, count: Value) -> Iterator[Index]:
        """Opens a loop and yields its counter. `count` is `extent` as a value."""
        if self.hidden_zero is not None:
            count = self.apply("Add", count.dtype, count, self.cast(self.hidden_zero, count.dtype))
        variable, zero = tirx.Var("step", count.dtype), tirx.const(0, count.dtype)
        step = (
            counter(Value(count.dtype, lambda: variable), extent) if extent.high > 1 else index(0)
        )
        self.varying |= step.roots
        with self._nested() as body:
            yield step
        serial = tirx.ForKind.SERIAL
        self.do(lambda steps: tirx.For(variable, zero, steps, serial, self._render(body)), count)

    @contextmanager
    def outside(self, depth: int) -> Iterator[None]:
        """Writes in front of the loops and branches that were opened after `depth`."""
        self._scopes, inner = self._scopes[:depth], self._scopes[depth:]
        try:
            yield
        finally:
            self._scopes += inner

    @property
    def depth(self) -> int:
        return len(self._scopes)

    def finish(self) -> Stmt:
        body = self._render(self._scopes[0])
        for scope in self._all_scopes:  # Their cycles would keep Python's collector busy.
            scope.steps.clear()
            scope.known.clear()
        return builders.sequence([*map(builders.allocation, self._arrays), body])

    @contextmanager
    def _nested(self) -> Iterator[_Scope]:
        self._scopes.append(_Scope())
        self._all_scopes.append(self._scopes[-1])
        yield self._scopes[-1]
        self._scopes.pop()

    def _use(self, operands: Sequence[Value]) -> None:
        for operand in operands:
            operand.uses += 1
            operand.needs_register |= operand.uses > 1 or operand.scope is not self._scopes[-1]

    def _render(self, scope: _Scope) -> Stmt:
        statements = []
        for step in scope.steps:
            if not isinstance(step, Value):
                statements.append(step())
            elif step.uses and step.needs_register:
                register = self.register(step.dtype)
                statements.append(register.store(step.expression()))
                step.loaded = register.load()
        return builders.sequence(statements)
