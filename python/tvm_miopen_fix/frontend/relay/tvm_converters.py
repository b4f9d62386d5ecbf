"""Calls the converters of Relay's own importer, for the operators that have none of ours."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from onnx import defs
from tvm import relay
from tvm.relay.frontend import onnx as importer

from ...tvm_compat.types import Expr
from ..onnx.graph import as_in_protobuf
from ..operators.registry import MICROSOFT
from ..operators.tensor import Tensor

_converters = functools.cache(importer._get_convert_map)
# TVM ignores domains. These of its operators are not the standard's.
_OF_OTHER_DOMAINS = {
    MICROSOFT: {"GridSample", "MatMulInteger16", "Trilu"},
    "ai.onnx.ml": {"LinearRegressor"},
    "ai.onnx.preview.training": {"Adagrad"},  # The others need branches.
    "org.pytorch.aten": {"ATen"},
}
# TVM passes over some attributes of these. It heeds those that are None here, and assumes the rest.
_ATTRIBUTES: dict[str, dict[str, object]] = {
    "LinearRegressor": {
        **dict.fromkeys(("coefficients", "intercepts", "targets")),
        "post_transform": "NONE",
    },
}
_WRONG = {"Multinomial"}  # It takes logarithms for probabilities, and draws only once.


def tvm_operators(domain: str = "") -> set[str]:
    """Returns the operators of a domain that the installed TVM has a converter for."""
    known = set(_converters(defs.onnx_opset_version())) - _WRONG
    return known & _OF_OTHER_DOMAINS.get(domain, set()) if domain else known


def ignored_attribute(operator: str, attributes: Mapping[str, Any]) -> str | None:
    """Returns the name of an attribute whose value TVM's converter would pass over."""
    known = _ATTRIBUTES.get(operator, dict.fromkeys(attributes))
    for name, value in attributes.items():
        if name not in known or (known[name] is not None and known[name] != value):
            return name
    return None


def convert_with_tvm(
    operator: str,
    opset: int,
    inputs: Sequence[Tensor | None],
    attributes: Mapping[str, object],
    output_count: int,
) -> list[Expr]:
    """TVM's converters get variables, or each would infer the types of all nodes before it."""
    actual: dict[Expr, Expr] = {}

    def stand_in(tensor: Tensor) -> Expr:
        if isinstance(tensor.expr, relay.Constant):
            return tensor.expr
        variable = relay.var(f"x{len(actual)}", shape=tensor.shape, dtype=tensor.dtype)
        actual[variable] = tensor.expr
        return variable

    arguments = {name: as_in_protobuf(value) for name, value in attributes.items()}
    arguments["tvm_custom"] = {"name": operator, "num_outputs": output_count}
    given = importer.onnx_input(stand_in(tensor) if tensor else None for tensor in inputs)
    result = _converters(opset)[operator](given, arguments, {})
    results = list(result) if isinstance(result, relay.TupleWrapper) else [result]
    return list(relay.bind(relay.Tuple(results[:output_count]), actual).fields)
