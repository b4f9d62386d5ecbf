"""Calls the converters of TVM's own importer, for the operators that have none of ours."""

from collections.abc import Mapping, Sequence

from tvm.relax.frontend.onnx import onnx_frontend

from ...tvm_compat.types import BlockBuilder, Expr, TvmObject
from ..onnx.graph import as_in_protobuf

_CONVERTERS: dict[str, TvmObject] = onnx_frontend._get_convert_map()
# TVM ignores domains. These of its operators are ONNX Runtime's, and not the standard's.
_OF_ONNX_RUNTIME = {
    *("Attention", "BiasGelu", "EmbedLayerNormalization", "MatMulInteger16"),
    "SkipLayerNormalization",
}
_OF_BOTH = {"Gelu", "GridSample", "Trilu", "QuantizeLinear", "DequantizeLinear"}


def tvm_operators(domain: str = "") -> set[str]:
    """The operators of a domain that the installed TVM has a converter for."""
    if domain == "com.microsoft":
        return _CONVERTERS.keys() & (_OF_ONNX_RUNTIME | _OF_BOTH)
    return set() if domain else set(_CONVERTERS) - _OF_ONNX_RUNTIME


def convert_with_tvm(
    builder: BlockBuilder,
    operator: str,
    opset: int,
    inputs: Sequence[Expr | None],
    attributes: Mapping[str, object],
    output_count: int,
) -> Expr:
    arguments = {name: as_in_protobuf(value) for name, value in attributes.items()}
    arguments["tvm_custom"] = {"name": operator, "num_outputs": output_count}
    convert = _CONVERTERS[operator].get_converter(opset)
    result: Expr = convert(builder, onnx_frontend.onnx_input(inputs), arguments, [{}, {}])
    return result
