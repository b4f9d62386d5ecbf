"""A model's inputs, outputs and metadata, in the forms that ONNX Runtime gives them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...library.manifest import Manifest
from ...library.signature import Dimension, TensorSpec

if TYPE_CHECKING:
    import onnx

Shape = list[int | str | None]

_TYPE_NAMES = {"float32": "float", "float64": "double"}
_NO_VERSION = 2**63 - 1  # What ONNX Runtime gives for a model that states none.
_FIRST_IR_WITH_OVERRIDES = 4  # Before it, every initializer had to be an input too.


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A size is a number, the model's name for it, or None if it has none."""

    name: str
    type: str  # Such as "tensor(float)".
    _shape: tuple[int | str | None, ...]

    @property
    def shape(self) -> Shape:
        """A new list, since programs fill in the open sizes."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True)
class ModelMetadata:
    """What the model says about itself, under ONNX Runtime's names."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Description:
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    overridable_initializers: list[NodeArg]
    metadata: ModelMetadata


def describe(manifest: Manifest, model: "onnx.ModelProto | None") -> Description:
    """Describes a library. Its sizes have the names that `model` gives them, if that is known."""
    if model is None:
        inputs, outputs = (
            [_node_arg(spec, spec.shape or ()) for spec in specs]
            for specs in (manifest.inputs, manifest.outputs)
        )
        return Description(inputs, outputs, [], _metadata(manifest, has_version=True))
    declared = _declared_shapes(model.graph.input)
    inputs = [_merged(spec, declared.get(spec.name, []), {}) for spec in manifest.inputs]
    names = {
        ours: theirs
        for spec, described in zip(manifest.inputs, inputs, strict=True)
        for ours, theirs in zip(spec.shape or (), described.shape, strict=False)
    }
    declared = _declared_shapes(model.graph.output)
    outputs = [_merged(spec, declared.get(spec.name, []), names) for spec in manifest.outputs]
    metadata = _metadata(manifest, model.HasField("model_version"))
    return Description(inputs, outputs, _overridable_initializers(model), metadata)


def _merged(
    spec: TensorSpec, declared: Shape, names: Mapping[Dimension, int | str | None]
) -> NodeArg:
    """As in ONNX Runtime, a size that is known to be fixed wins over the model's name for it."""
    if spec.shape is None:
        return _node_arg(spec, declared)
    if len(declared) != len(spec.shape):
        declared = [None] * len(spec.shape)
    sizes = (
        ours if isinstance(ours, int) else names.get(ours) if theirs is None else theirs
        for ours, theirs in zip(spec.shape, declared, strict=True)
    )
    return _node_arg(spec, sizes)


def numpy_type(described: NodeArg) -> str:
    name = described.type.removeprefix("tensor(").removesuffix(")")
    return next((ours for ours, theirs in _TYPE_NAMES.items() if theirs == name), name)


def _node_arg(spec: TensorSpec, sizes: Iterable[int | str | None]) -> NodeArg:
    name = _TYPE_NAMES.get(spec.dtype, spec.dtype.replace("_", ""))
    return NodeArg(spec.name, f"tensor({name})", tuple(sizes))


def _declared_shapes(values: "Iterable[onnx.ValueInfoProto]") -> dict[str, Shape]:
    return {value.name: list(map(_size, value.type.tensor_type.shape.dim)) for value in values}


def _size(size: "onnx.TensorShapeProto.Dimension") -> int | str | None:
    is_fixed = size.HasField("dim_value") and size.dim_value >= 0
    return size.dim_value if is_fixed else size.dim_param or None


def _overridable_initializers(model: "onnx.ModelProto") -> list[NodeArg]:
    if model.ir_version < _FIRST_IR_WITH_OVERRIDES:
        return []
    types = {t.name: t.DataType.Name(t.data_type).lower() for t in model.graph.initializer}
    return [
        NodeArg(name, f"tensor({types[name]})", tuple(shape))
        for name, shape in _declared_shapes(model.graph.input).items()
        if name in types
    ]


def _metadata(manifest: Manifest, has_version: bool) -> ModelMetadata:
    stored = manifest.metadata
    return ModelMetadata(
        stored.producer_name,
        stored.graph_name,
        stored.domain,
        stored.description,
        stored.graph_description,
        stored.version if has_version else _NO_VERSION,
        dict(stored.properties),
    )
