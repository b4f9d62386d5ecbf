"""Reads an ONNX file, with the weights that it keeps in other files."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from ..files import recognise, require_file

_WANTED = "an ONNX model"


def read_onnx(path: Path) -> onnx.ModelProto:
    kind = recognise(require_file(path, _WANTED))
    if kind not in (None, _WANTED):
        raise ValueError(f"{path} is {kind}, not {_WANTED}.")
    damaged = ValueError(f"{path} is not {_WANTED}, or is cut short. Export or download it again.")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise damaged from error
    # The operator sets follow the graph, so a file cut between the two still parses.
    if not model.graph.output or (model.ir_version >= 3 and not model.opset_import):
        raise damaged
    _load_weights(model, path)
    return model


def _load_weights(model: onnx.ModelProto, path: Path) -> None:
    for place in map(ExternalDataInfo, filter(uses_external_data, model.graph.initializer)):
        file = path.parent / place.location
        require_file(file, f"the external weights of {path.name}")
        if (place.offset or 0) + (place.length or 0) > file.stat().st_size:
            raise ValueError(f"{file}, the external weights of {path.name}, is cut short.")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise ValueError(f"Cannot read the external weights of {path}: {error}") from error
