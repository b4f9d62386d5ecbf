"""The front end's way in: an ONNX model to a module of the installed TVM."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from ..errors import ModelError
from ..library.signature import Shapes, TensorSpec
from ..tvm_compat.errors import explaining_tvm_errors
from ..tvm_compat.releases import RELAY, installed_generation
from .onnx.graph import forget_inferred_shapes, spec_of
from .onnx.normalise import normalise
from .onnx.opsets import infer_shapes
from .onnx.reader import from_proto, read_model

Edit = Callable[[ir.Model], None]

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
    module: Any  # TVM's IRModule.
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


def import_model(
    model: Path | onnx.ModelProto | ir.Model, shapes: Shapes, edit: Edit | None = None
) -> Imported:
    """Converts an ONNX model for the installed TVM.

    Args:
        model: A path, which takes the least memory; a `ModelProto`, which is left as it is; or a
            model of onnx-ir, which is used up.
        shapes: Fixes symbolic sizes of the inputs, by input name.
        edit: Changes the plain form of the model, which has the types and shapes that ONNX infers.

    Returns:
        TVM's module, with the names, types and shapes of its inputs and outputs.

    Raises:
        ValueError: The file or the model is not valid, or `shapes` does not fit it.
        ModelError: A node cannot be converted. TVM's own error, if any, is the cause.
    """
    generation = installed_generation()
    if isinstance(model, Path):
        model = read_model(model)
    elif isinstance(model, onnx.ModelProto):
        model = from_proto(model)
    with _blaming_the_model():
        model = normalise(model, shapes, static=generation.needs_static_shapes)
    inputs = tuple(map(spec_of, model.graph.inputs))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TVM's, about details that users never see.
        module, outputs = (_to_relay if generation is RELAY else _to_relax)(model, edit)
    return Imported(module, inputs, outputs)


def _to_relay(model: ir.Model, edit: Edit | None) -> tuple[Any, tuple[TensorSpec, ...]]:
    from .relay.conversion import convert, prepare

    with _blaming_the_model():
        prepare(model)
    if edit:
        edit(model)
    outputs = tuple(map(spec_of, model.graph.outputs))
    with explaining_tvm_errors("TVM cannot import the model"):
        return convert(model), outputs


def _to_relax(model: ir.Model, edit: Edit | None) -> tuple[Any, tuple[TensorSpec, ...]]:
    from .relax.conversion import convert

    if edit:
        infer_shapes(model)
        edit(model)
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


def describe_model(inputs: Sequence[TensorSpec]) -> str:
    """For messages about what TVM cannot do."""
    if all(spec.is_static for spec in inputs):
        return "the model"
    return "the model with symbolic sizes (fixing them with --shape may help)"
