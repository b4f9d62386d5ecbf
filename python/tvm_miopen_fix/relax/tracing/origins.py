"""Follows the model's nodes through the passes, by comparing the module before and after each.

No rule needs to know of this. A variable that stays keeps its origin, a new one takes that of its
users, and one that goes hands its origin on to its users. So whatever replaces a chain of
operators stands for all their nodes.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tvm import relax

from ...library.calls import CallNote
from ...tvm_compat import ir
from ...tvm_compat.types import Expr, IRModule


@dataclass(frozen=True, order=True)
class Node:
    number: int  # In the order of conversion, so each step of an unrolled loop has its own.
    operator: str
    name: str
    is_added: bool  # By the import, so the user's model does not have it.


Origin = frozenset[Hashable]  # Nodes, and whatever else is attached to a variable.
_Values = Mapping[Expr, Expr]  # What each variable is bound to, in the order of the bindings.


class Trace:
    def __init__(self) -> None:
        self.calls: list[CallNote] = []  # The outcome.
        # Variables stay here when they go, since a pass may start again from an earlier module.
        self._origins: dict[Expr, Origin] = {}
        self._module: IRModule | None = None
        self._values: _Values = {}
        self._is_over = False

    def origin(self, variable: Expr) -> Origin:
        return self._origins.get(variable, frozenset())

    def attach(self, variable: Expr, origin: Iterable[Hashable]) -> None:
        self._origins[variable] = self.origin(variable).union(origin)

    def end(self, calls: list[CallNote]) -> None:
        """Keeps the outcome, and lets go of the module with its weights."""
        self.calls, self._is_over = calls, True
        self._origins, self._module, self._values = {}, None, {}

    def follow(self, mod: IRModule) -> None:
        """Gives each variable of `mod` its origin, from those of the module that was seen last."""
        if self._is_over or mod.same_as(self._module):
            return
        before = self._values
        functions = (f for f in mod.functions.values() if isinstance(f, relax.Function))
        now = {v: x for f in functions if not ir.is_fused_group(f) for v, x in bindings_of(f.body)}
        gone = [variable for variable in before if variable not in now]
        new = [variable for variable in now if variable not in self._origins]
        if self._module is not None and any(_group_of(mod, now[v]) is not None for v in new):
            self._follow_fusion(self._module, mod)
        elif gone:
            self._hand_on(before, now, self._follow_copies(gone, before, new, now))
        if new := [variable for variable in new if variable not in self._origins]:
            self._inherit(new, before, now)
        self._module, self._values = mod, now

    def _follow_copies(
        self, gone: list[Expr], before: _Values, new: list[Expr], now: _Values
    ) -> dict[Expr, Expr]:
        """Finds the variables that TVM has made anew under their names, and returns each's copy."""
        originals = defaultdict[Hashable, deque[Expr]](deque)
        for variable in gone if new else ():
            originals[ir.name_of(variable), ir.operator_name(before[variable])].append(variable)
        copies = {}
        for variable in new:
            if namesakes := originals.get((ir.name_of(variable), ir.operator_name(now[variable]))):
                copies[namesakes[0]] = variable
                self.attach(variable, self.origin(namesakes.popleft()))
        return copies

    def _hand_on(self, before: _Values, now: _Values, copies: Mapping[Expr, Expr]) -> None:
        """Gives the nodes that no variable has any more to the nearest users that are left."""
        gone = {v for v in before if v not in now and v not in copies}
        lost = {node for v in gone for node in self.origin(v) if isinstance(node, Node)}
        if not lost or not (lost := lost.difference(*map(self.origin, now))):
            return
        carried: dict[Expr, Origin] = {}
        for variable, value in before.items():
            if not value.same_as(now.get(variable)):
                origin = _union(carried.get(operand, ()) for operand in _operands(value))
                if variable in gone:
                    carried[variable] = origin | (self.origin(variable) & lost)
                else:
                    self.attach(copies.get(variable, variable), origin)

    def _inherit(self, new: list[Expr], before: _Values, now: _Values) -> None:
        """A new variable takes after its old users, or else its new users, or else its operands."""
        fresh, users = set(new), defaultdict[Expr, list[Expr]](list)
        for variable, value in now.items():
            if not value.same_as(before.get(variable)):
                for operand in fresh.intersection(_operands(value)):
                    users[operand].append(variable)
        for variable in reversed(new):
            nearest = [user for user in users[variable] if user not in fresh] or users[variable]
            self.attach(variable, _union(map(self.origin, nearest)))
        for variable in new:
            if not users[variable]:  # Such as a call that writes into a new allocation.
                operands = _operands(now[variable])
                nearest = [operand for operand in operands if operand in fresh] or operands
                self.attach(variable, _union(map(self.origin, nearest)))

    def _follow_fusion(self, before: IRModule, now: IRModule) -> None:
        """Equal groups share a function, so only its operands tell which call a group holds."""
        numbers: dict[Hashable, int] = {}
        origins = defaultdict[Hashable, deque[Origin]](deque)
        taken: list[tuple[Expr, Hashable]] = []
        _Numbering(before, numbers, lambda v, n: origins[n].append(self.origin(v))).run()
        _Numbering(now, numbers, lambda v, n: taken.append((v, n))).run()
        for variable, number in taken:
            if origins[number]:
                self.attach(variable, origins[number].popleft())


class _Numbering:
    """Gives equal numbers to calls of one callee on equal operands, also inside fused groups.

    `found` is told of each call's number, with its variable or that of its group.
    """

    def __init__(
        self, mod: IRModule, numbers: dict[Hashable, int], found: Callable[[Expr, int], None]
    ) -> None:
        self._mod, self._numbers, self._found = mod, numbers, found

    def run(self) -> None:
        for function in self._mod.functions.values():
            if isinstance(function, relax.Function) and not ir.is_fused_group(function):
                self._function(function, list(map(hash, function.params)), None)

    def _function(self, function: Expr, given: Sequence[Hashable], group: Expr | None) -> Hashable:
        scope: dict[Expr, Hashable] = dict(zip(function.params, given, strict=True))
        for variable, value in bindings_of(function.body):
            scope[variable] = self._value(value, scope, variable if group is None else group)
        return self._value(function.body.body, scope, function)

    def _value(self, value: Expr, scope: Mapping[Expr, Hashable], owner: Expr) -> Hashable:
        """Returns None for a size, and a tuple for a tuple."""
        if isinstance(value, relax.Var):
            return scope.get(value)
        if isinstance(value, relax.Tuple):
            return tuple(self._value(field, scope, owner) for field in value.fields)
        if isinstance(value, relax.TupleGetItem):
            whole, index = self._value(value.tuple_value, scope, owner), int(value.index)
            return whole[index] if isinstance(whole, tuple) else f"{whole}[{index}]"
        if isinstance(value, relax.GlobalVar):
            return str(value.name_hint)
        if not isinstance(value, relax.Call):
            return hash(value) if ir.is_constant(value) else None
        operands = tuple(self._value(operand, scope, owner) for operand in value.args)
        if (group := _group_of(self._mod, value)) is not None:
            return self._function(group, operands, owner)
        number = self._numbers.setdefault((ir.operator_name(value), operands), len(self._numbers))
        self._found(owner, number)
        return number


_open_trace: ContextVar[Trace | None] = ContextVar("open_trace", default=None)


@contextmanager
def tracing() -> Iterator[Trace]:
    """Traces the one model that is imported and compiled in the block."""
    token = _open_trace.set(trace := Trace())
    try:
        yield trace
    finally:
        _open_trace.reset(token)


def open_trace() -> Trace | None:
    return _open_trace.get()


def followed(mod: IRModule) -> IRModule:
    """Shows a module to the open trace, if there is one, and returns it."""
    if trace := open_trace():
        trace.follow(mod)
    return mod


def bindings_of(sequence: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Yields each variable with its value, also in the branches of an If."""
    for block in sequence.blocks:
        for binding in block.bindings:
            if isinstance(value := binding.value, relax.If):
                yield from bindings_of(value.true_branch)
                yield from bindings_of(value.false_branch)
            yield binding.var, value


def _group_of(mod: IRModule, value: Expr) -> Expr | None:
    """Returns the function of fused operators that `value` calls, if it does."""
    if isinstance(value, relax.Call) and isinstance(value.op, relax.GlobalVar):
        function: Expr = mod[value.op]
        return function if ir.is_fused_group(function) else None
    return None


def _operands(value: Expr) -> list[Expr]:
    return list(relax.analysis.free_vars(value))


def _union(origins: Iterable[Iterable[Hashable]]) -> Origin:
    return frozenset[Hashable]().union(*origins)
