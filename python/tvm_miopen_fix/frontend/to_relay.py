"""Hands a normalised model to the importer of TVM 0.14 to 0.19."""

import importlib.util
from typing import Any

import onnx
from tvm import relay

from ..errors import SetupError
from ..generation import INSTALL_ONNX_FOR_RELAY


def import_model(model: onnx.ModelProto) -> Any:
    if importlib.util.find_spec("onnx.mapping") is None:
        raise SetupError(f"Relay's importer needs an older onnx. {INSTALL_ONNX_FOR_RELAY}")
    module, _ = relay.frontend.from_onnx(model, freeze_params=True)
    return module
