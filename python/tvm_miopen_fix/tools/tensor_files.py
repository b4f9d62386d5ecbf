"""The .pb tensors that ship beside ONNX models, as in test_data_set_0/input_0.pb."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..library.signature import TensorSpec
from ..support.arrays import Array
from ..support.files import require_file
from ..tvm_compat.releases import require_onnx

_WANTED = "an ONNX tensor"
_NUMBERED = re.compile(r"input_(\d+)\.pb", re.IGNORECASE)


def is_tensor_file(path: Path) -> bool:
    return path.suffix.lower() == ".pb"


def tensor_files_in(folder: Path) -> list[Path]:
    """The inputs, without the outputs that lie beside them."""
    return sorted(path for path in folder.iterdir() if _NUMBERED.fullmatch(path.name))


def read_tensor(path: Path, specs: Sequence[TensorSpec]) -> tuple[str, Array]:
    """The input that a file is for goes by the tensor's name, else by the number in the file's."""
    name, array = _parse(path)
    if any(spec.name == name for spec in specs):
        return name, array
    if (numbered := _NUMBERED.fullmatch(path.name)) and int(numbered[1]) < len(specs):
        return specs[int(numbered[1])].name, array
    if not name and len(specs) == 1 and not path.name.startswith("output_"):
        return specs[0].name, array
    holds = f"the tensor {name!r}" if name else "a tensor with no name"
    raise ValueError(
        f"{path} holds {holds}, but the model takes {', '.join(map(str, specs)) or 'no inputs'}. "
        "Files called input_0.pb, input_1.pb and so on are taken in that order."
    )


def _parse(path: Path) -> tuple[str, Array]:
    require_file(path, _WANTED)
    require_onnx()
    import onnx
    import onnx_ir
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    from ..frontend.onnx.graph import lacks_values

    try:
        tensor = onnx.TensorProto.FromString(path.read_bytes())
        if tensor.data_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
            raise ValueError("it holds no numbers")
        parsed = onnx_ir.serde.deserialize_tensor(tensor, path.parent)
        if lacks_values(parsed):
            raise ValueError("its values are missing")
        array = np.array(parsed.numpy())
    except (DecodeError, ValueError, TypeError) as error:
        raise ValueError(f"{path} is not {_WANTED}, or is cut short ({error}).") from error
    return str(tensor.name), array
