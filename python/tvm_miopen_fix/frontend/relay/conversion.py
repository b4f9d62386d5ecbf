"""Hands a normalised model to the importer of TVM 0.14 to 0.19."""

import importlib.util

import onnx_ir as ir

from ...errors import ModelError, SetupError
from ...tvm_compat.releases import INSTALL_ONNX_FOR_RELAY
from ...tvm_compat.types import IRModule
from ..onnx.graph import attributes_of, forget_inferred_shapes, label
from ..onnx.opsets import infer_shapes
from ..onnx.padding import make_padding_explicit
from .ceil_mode import crop_next_pool
from .folding import fold_constants
from .importing import from_onnx


def prepare(model: ir.Model) -> None:
    """Rewrites the model into the form that Relay's importer gets right, with inferred shapes."""
    for node in model.graph.all_nodes():  # Relay's release of onnx would end the process.
        if 0 in attributes_of(node).get("strides", ()):
            raise ModelError(f"{label(node)} has a stride of 0. Export the model again.")
    _work_out_shapes(model)
    make_padding_explicit(model.graph)
    forget_inferred_shapes(model)
    infer_shapes(model)


def convert(model: ir.Model) -> IRModule:
    """A prepared model as a module of Relay."""
    if importlib.util.find_spec("onnx.mapping") is None:
        raise SetupError(f"Relay's importer needs an older onnx. {INSTALL_ONNX_FOR_RELAY}")
    return from_onnx(ir.serde.serialize_model(model))


def _work_out_shapes(model: ir.Model) -> None:
    """Inference and folding enable each other. Pools come first, or wrong sizes would be folded."""
    while True:
        infer_shapes(model)
        if crop_next_pool(model.graph):
            forget_inferred_shapes(model)
        elif not fold_constants(model):
            return
