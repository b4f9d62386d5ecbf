"""Reads an ONNX file, with the weights that it keeps in other files."""

import functools
import re
from pathlib import Path, PurePath

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from ...library.metadata import ModelMetadata
from ...support.files import recognise, require_file
from .graph import tensors_of

_WANTED = "an ONNX model"
_CONVERT = (
    """Convert it: python -c "import onnx; onnx.save(onnx.load('{}', '{}'), 'model.onnx')\""""
)
# How ONNX's text formats start, under the names that `onnx.load` has for them.
_TEXT_FORMATS = {
    "textproto": ("protobuf's text format", rb"(#.*\s+)*(ir_version|producer_name) *:"),
    "json": ("JSON", rb'\{\s*"(ir_version|irVersion|producer_?[nN]ame|graph)"'),
    "onnxtxt": ("ONNX's text syntax", rb"<\s*(ir_version|opset_import)\s*:"),
}


def read_model(path: Path) -> ir.Model:
    """Reads and checks a model. Weights in other files stay there until they are needed."""
    model = from_proto(parse_model(path))
    _find_weights(model, path)
    return model


def weight_files(path: Path) -> list[Path]:
    """Returns the files that hold the model's external weights, in the order of their first use."""
    return list(dict.fromkeys(_find_weights(from_proto(parse_model(path)), path)))


def parse_model(source: Path | bytes) -> onnx.ModelProto:
    """Parses a file or its bytes, without the weights in other files."""
    name = source if isinstance(source, Path) else "The bytes object"
    damaged = ValueError(f"{name} is not {_WANTED}, or is cut short. Export or download it again.")
    if isinstance(source, Path):
        _refuse_other_formats(source)
        source = source.read_bytes()
    try:
        proto = onnx.load_model_from_string(source)
    except DecodeError as error:
        raise damaged from error
    # The operator sets follow the graph, so a file cut between the two still parses.
    if not proto.graph.output or (proto.ir_version >= 3 and not proto.opset_import):
        raise damaged
    return proto


def from_proto(proto: onnx.ModelProto) -> ir.Model:
    """The model as a graph. It shares the weights of `proto`."""
    if proto.graph.sparse_initializer:
        raise ValueError("The ONNX model has sparse weights. Export it with dense ones.")
    try:
        return ir.serde.deserialize_model(proto)
    except ir.serde.SerdeError as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        reason = str(cause).splitlines()[0][:200]
        raise ValueError(f"The ONNX model is not valid ({reason}). Export it again.") from error


def metadata_of(model: ir.Model) -> ModelMetadata:
    """Returns what the model says about itself."""
    return ModelMetadata(
        _text(model.producer_name),
        _text(model.graph.name),
        _text(model.domain),
        _text(model.doc_string),
        _text(model.graph.doc_string),
        model.model_version or 0,
        {_text(key): _text(value) for key, value in model.metadata_props.items()},
    )


def _text(field: str | bytes | None) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return field.decode(errors="replace") if isinstance(field, bytes) else field or ""


def _refuse_other_formats(path: Path) -> None:
    head = require_file(path, _WANTED)
    if head[4:8] == b"ORTM":
        raise ValueError(
            f"{path} is in ONNX Runtime's own .ort format, which only that can read. "
            "Give the .onnx file that it was made from."
        )
    for name, (description, start) in _TEXT_FORMATS.items():
        if re.match(start, head.lstrip()):
            raise ValueError(
                f"{path} is an ONNX model as text, in {description}. {_CONVERT.format(path, name)}"
            )
    if (kind := recognise(head)) not in (None, _WANTED):
        raise ValueError(f"{path} is {kind}, not {_WANTED}.")


def _find_weights(model: ir.Model, path: Path) -> list[Path]:
    """Makes each external tensor read its file when it is needed. Returns those files."""
    files: list[Path] = []

    def on_demand(tensor: ir.ExternalTensor) -> ir.LazyTensor:
        files.append(_file_of(tensor, path))
        read = functools.partial(_read_tensor, tensor, files[-1])
        return ir.LazyTensor(read, tensor.dtype, tensor.shape, name=tensor.name)

    for value in tensors_of(model):
        if isinstance(value.const_value, ir.ExternalTensor):
            value.const_value = on_demand(value.const_value)
    graphs = (model.graph, *(function.graph for function in model.functions.values()))
    for graph in graphs:
        for node in graph.all_nodes():
            for name, attribute in list(node.attributes.items()):
                if isinstance(attribute.value, ir.ExternalTensor):
                    node.attributes.add(ir.AttrTensor(name, on_demand(attribute.value)))
    return files


def _file_of(tensor: ir.ExternalTensor, model: Path) -> Path:
    """ONNX's own loaders refuse symbolic links, which the Hugging Face cache consists of."""
    location = PurePath(tensor.location)
    if location.is_absolute() or ".." in location.parts:
        raise ValueError(
            f"The external weights of {model} are at {location}, outside its folder. "
            "Save the model with its weights beside it."
        )
    file = model.parent / location
    if not file.exists() and (beside_target := model.resolve().parent / location).exists():
        file = beside_target
    require_file(file, f"the external weights of {model.name}")
    available = file.stat().st_size - (tensor.offset or 0)
    if min(available, tensor.length or available) < tensor.nbytes:
        raise ValueError(f"{file}, the external weights of {model.name}, is cut short.")
    return file


def _read_tensor(tensor: ir.ExternalTensor, file: Path) -> ir.TensorProtocol:
    with file.open("rb") as stream:
        stream.seek(tensor.offset or 0)
        data = stream.read(tensor.nbytes)
    proto = onnx.TensorProto(data_type=tensor.dtype, dims=tensor.shape.numpy(), raw_data=data)
    return ir.serde.TensorProtoTensor(proto)
