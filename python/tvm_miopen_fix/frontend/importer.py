"""The front end's way in: an ONNX model to a module of the installed TVM."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx_ir as ir

from ..errors import ModelError
from ..library.metadata import ModelMetadata
from ..library.signature import Shapes, TensorSpec
from ..tvm_compat.errors import explaining_tvm_errors
from ..tvm_compat.releases import RELAY, installed_generation
from ..tvm_compat.types import IRModule
from .onnx.fp16.attention import gate_attention
from .onnx.fp16.overflow import convert_with_checks
from .onnx.fp16.patterns import names_to_keep
from .onnx.graph import forget_inferred_shapes, spec_of, weights_in
from .onnx.normalise import normalise
from .onnx.opsets import infer_shapes
from .onnx.reader import from_proto, metadata_of, read_model

# ONNX's checker would refuse these models up front, but also many old ones that work.
_MALFORMED_MODEL_ERRORS = (
    AttributeError,
    LookupError,
    TypeError,
    ZeroDivisionError,
    ir.passes.PassError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)


@dataclass(frozen=True)
class Imported:
    module: IRModule
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    metadata: ModelMetadata
    weights: int  # The number of their elements in the ONNX model.


def import_model(
    model: Path | onnx.ModelProto | ir.Model,
    shapes: Shapes,
    fp16: bool = False,
    keep_fp32: Sequence[str] = (),
) -> Imported:
    """Converts an ONNX model for the installed TVM. The options are `compile_onnx`'s.

    A path takes the least memory. A `ModelProto` is left as it is, and an `ir.Model` is used up.
    """
    generation = installed_generation()
    if isinstance(model, Path):
        model = read_model(model)
    elif isinstance(model, onnx.ModelProto):
        model = from_proto(model)
    metadata = metadata_of(model)
    with _blaming_the_model():
        model = normalise(model, shapes, static=generation.needs_static_shapes)
    inputs = tuple(map(spec_of, model.graph.inputs))
    keep, weights = names_to_keep(keep_fp32, model.graph), weights_in(model)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TVM's, about details that users never see.
        module, outputs = _convert(model, fp16, keep)
    return Imported(module, inputs, outputs, metadata, weights)


def _convert(
    model: ir.Model, fp16: bool, keep: set[str]
) -> tuple[IRModule, tuple[TensorSpec, ...]]:
    if installed_generation() is RELAY:
        from .relay.conversion import convert
    else:
        from .relax.conversion import convert

    if fp16:
        infer_shapes(model)
        if installed_generation() is not RELAY:
            gate_attention(model)
        convert_with_checks(model, keep)
        forget_inferred_shapes(model)
    declared = tuple(map(spec_of, model.graph.outputs))
    with explaining_tvm_errors("TVM cannot import the model"):
        return convert(model, declared)


@contextmanager
def _blaming_the_model() -> Iterator[None]:
    try:
        yield
    except _MALFORMED_MODEL_ERRORS as error:
        raise ModelError(f"The ONNX model is not valid ({error}). Export it again.") from error


def advice_on_sizes(inputs: Sequence[TensorSpec]) -> str:
    """Returns what the user can try when TVM itself fails on a model with these inputs."""
    if all(spec.is_static for spec in inputs):
        return ""
    return "The model has symbolic sizes, and fixing them with --shape may help."
