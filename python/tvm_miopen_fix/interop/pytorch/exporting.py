"""From an exported program to ONNX, by PyTorch's exporter."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.export import ExportedProgram

from ...errors import ModelError
from .corrections import corrected
from .exact_sizes import make_sizes_exact
from .refusals import refuse_mistranslations

# The first with `Attention`. What the exporter writes for older ones is wrong where a mask hides
# all keys from a query.
_OPSET = 23


def to_onnx(program: ExportedProgram, **options: Any) -> torch.onnx.ONNXProgram:
    """Translates a program. `options` are those of `torch.onnx.export`."""
    with explaining_export():
        translated = torch.onnx.export(
            corrected(program), opset_version=_OPSET, optimize=False, verbose=False, **options
        )
        make_sizes_exact(translated.model.graph, translated.exported_program)
        translated.optimize()
    refuse_mistranslations(translated.exported_program.graph_module)
    return translated


@contextmanager
def explaining_export() -> Iterator[None]:
    """Gives an error in the block as a `ModelError`, and hides the exporter's own warnings."""
    registry = logging.getLogger("torch.onnx._internal.exporter._registration")
    level = registry.level
    registry.setLevel(logging.ERROR)  # It lists the operators of torchvision if that is missing.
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
        registry.setLevel(level)
