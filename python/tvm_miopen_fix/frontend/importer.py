"""The front end's way in: an ONNX model to a module of the installed TVM."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from ..errors import explaining_tvm_errors
from ..generation import RELAY, installed_generation
from ..interface import Shapes, TensorSpec
from .graph import spec_of
from .normalise import normalise

# ONNX's checker would refuse these models up front, but also many old ones that work.
_MALFORMED_MODEL_ERRORS = (
    AttributeError,
    LookupError,
    TypeError,
    ZeroDivisionError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)


@dataclass(frozen=True)
class Imported:
    module: Any  # TVM's IRModule.
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


def import_model(model: onnx.ModelProto, shapes: Shapes) -> Imported:
    """`shapes` fixes symbolic sizes of the inputs."""
    generation = installed_generation()
    try:
        model = normalise(model, shapes, static=generation.NEEDS_STATIC_SHAPES)
    except _MALFORMED_MODEL_ERRORS as error:
        raise ValueError(f"The ONNX model is not valid ({error}). Export it again.") from error
    inputs, outputs = (
        tuple(map(spec_of, ends)) for ends in (model.graph.input, model.graph.output)
    )
    with (
        explaining_tvm_errors(f"TVM cannot import {describe_model(inputs)}"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # About names that it changes and users never see.
        if generation is RELAY:
            from .to_relay import import_model as convert
        else:
            from .to_relax import import_model as convert
        return Imported(convert(model), inputs, outputs)


def describe_model(inputs: Sequence[TensorSpec]) -> str:
    """For messages about what TVM cannot do."""
    if all(spec.is_static for spec in inputs):
        return "the model"
    return "the model with symbolic sizes (fixing them with --shape may help)"
