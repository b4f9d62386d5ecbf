"""Writes formulas in the sizes of a model's inputs as ONNX nodes."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx_ir as ir
import sympy

from ...errors import ModelError

Axes = Mapping[sympy.Symbol, tuple[str, int]]  # The input and the axis that each symbol is.

_INT, _FLOAT = ir.DataType.INT64, ir.DataType.DOUBLE
# By the names of SymPy's and PyTorch's functions.
_ON_ALL_ARGUMENTS = {
    **{name: name for name in ("Add", "And", "Max", "Min", "Mul", "Or")},
    **{"Mod": "Mod", "PythonMod": "Mod", "Equality": "Equal"},
    **{"StrictLessThan": "Less", "LessThan": "LessOrEqual"},
    **{"StrictGreaterThan": "Greater", "GreaterThan": "GreaterOrEqual"},
}
_ROUNDINGS = {
    **{"floor": "Floor", "FloorToInt": "Floor", "ceiling": "Ceil", "CeilToInt": "Ceil"},
    **{"RoundToInt": "Round", "TruncToInt": "Identity"},
}


class FormulaWriter:
    """Turns formulas into nodes. The front end turns those into formulas for the host again."""

    def __init__(self, graph: ir.Graph, axes: Axes, prefix: str) -> None:
        """Adds nodes at the end of the graph. Their names start with `prefix`."""
        self._graph, self._axes = graph, axes
        self._inputs = {value.name: value for value in graph.inputs}
        self._names = (f"{prefix}.{number}" for number in itertools.count())

    def describe(self, formula: sympy.Basic) -> str:
        names = {s: sympy.Symbol(f"{name}.shape[{axis}]") for s, (name, axis) in self._axes.items()}
        return str(formula.xreplace(names))

    def node(self, operator: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        node = ir.node(operator, inputs, attributes)
        node.name = node.outputs[0].name = next(self._names)
        self._graph.append(node)
        return node.outputs[0]

    def value(self, formula: sympy.Basic) -> ir.Value:
        """Returns a tensor with the formula's value as its one element."""
        kind, arguments = type(formula).__name__, formula.args
        if formula.is_Symbol:
            name, axis = self._axes[formula]
            return self.node("Shape", self._inputs[name], start=axis, end=axis + 1)
        if formula.is_Number:
            number = int(formula) if formula.is_Integer else float(formula)
            return self.node("Constant", value=ir.tensor(np.array([number])))
        if kind in _ON_ALL_ARGUMENTS:
            combine = functools.partial(self.node, _ON_ALL_ARGUMENTS[kind])
            return functools.reduce(combine, self._of_one_type(arguments))
        if kind in ("Unequality", "Not"):
            return self.node("Not", self.value(sympy.Not(formula)))
        if kind in ("FloorDiv", "CleanDiv"):
            top, bottom = map(self.value, arguments)
            return self.node("Div", self.node("Sub", top, self.node("Mod", top, bottom)), bottom)
        if kind in ("IntTrueDiv", "FloatTrueDiv"):
            return self.node("Div", *map(self._as_float, arguments))
        if kind in ("Pow", "PowByNatural") and arguments[1].is_Integer and arguments[1] > 0:
            factors = [self.value(arguments[0])] * int(arguments[1])
            return functools.reduce(functools.partial(self.node, "Mul"), factors)
        if kind in _ROUNDINGS:
            rounded = self.node(_ROUNDINGS[kind], self._as_float(arguments[0]))
            return self.node("Cast", rounded, to=int(_INT))
        if kind == "ToFloat":
            return self._as_float(arguments[0])
        raise ModelError(
            f"What the module does depends on {self.describe(formula)}, which a library cannot "
            "compute. Give those axes fixed sizes."
        )

    def _as_float(self, formula: sympy.Basic) -> ir.Value:
        return self.node("Cast", self.value(formula), to=int(_FLOAT))

    def _of_one_type(self, formulas: tuple[sympy.Basic, ...]) -> list[ir.Value]:
        has_float = any(isinstance(each, sympy.Expr) and not each.is_integer for each in formulas)
        return list(map(self._as_float if has_float else self.value, formulas))
