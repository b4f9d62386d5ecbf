"""From an exported program to ONNX, by PyTorch's exporter."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir.passes.common import NameFixPass
from torch.export import ExportedProgram

from ...errors import ModelError
from .corrections import corrected
from .exact_sizes import make_sizes_exact
from .refusals import refuse_complex_ends, refuse_mistranslations

# The first with `Attention`. What the exporter writes for older ones is wrong where a mask hides
# all keys from a query.
_OPSET = 23
# They tell of their own steps, and list the operators of torchvision if that is missing.
_NOISY_LOGS = ("onnx_ir", "onnxscript", "torch.onnx._internal.exporter._registration")


def to_onnx(
    program: ExportedProgram, output_names: Sequence[str], dynamic_shapes: Any = None
) -> torch.onnx.ONNXProgram:
    """Translates a program. `dynamic_shapes` only names its symbolic axes."""
    refuse_complex_ends(program.graph_module)
    with explaining_export():
        translated = torch.onnx.export(
            corrected(program),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
            dynamic_shapes=dynamic_shapes,
        )
        make_sizes_exact(translated.model.graph, translated.exported_program)
        _name_outputs(translated.model, output_names)
        translated.optimize()
    refuse_mistranslations(translated.exported_program.graph_module)
    return translated


def _name_outputs(model: ir.Model, names: Sequence[str]) -> None:
    """The exporter's own way renames an input that the program returns."""
    graph = model.graph
    for position, name in enumerate(names):
        result = graph.outputs[position]
        named = ir.Value(name=name, type=result.type, shape=result.shape)
        graph.append(ir.node("Identity", [result], outputs=[named]))
        graph.outputs[position] = named
    NameFixPass()(model)


@contextmanager
def explaining_export() -> Iterator[None]:
    """Gives an error in the block as a `ModelError`, and hides the exporter's own warnings."""
    levels = {log: log.level for log in map(logging.getLogger, _NOISY_LOGS)}
    for log in levels:
        log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, torch.onnx.OnnxExporterError) and cause.__cause__:
            cause = cause.__cause__
        raise ModelError(f"PyTorch cannot export it to ONNX: {str(cause)[:1000]}") from error
    finally:
        for log, level in levels.items():
            log.setLevel(level)
