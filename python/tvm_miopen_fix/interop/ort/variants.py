"""Changes a model for the requests that ONNX Runtime takes, but its compiled library cannot."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...library.signature import TensorSpec

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Variant:
    """How a request departs from the model's signature. The default one does not."""

    fed_initializers: frozenset[str] = frozenset()  # They were compiled in as constants.
    # By input and axis. They share a name, but ONNX Runtime does not require them to be equal.
    free_sizes: frozenset[tuple[str, int]] = frozenset()
    # Scalar inputs that come with axes of size 1, and how many. ONNX Runtime checks no such rank.
    scalar_ranks: frozenset[tuple[str, int]] = frozenset()

    @classmethod
    def of(
        cls, feeds: Mapping[str, Any], inputs: Sequence[TensorSpec], overridable: Collection[str]
    ) -> "Variant":
        places: dict[str, dict[tuple[str, int], int]] = {}
        ranks = set()
        for spec in inputs:
            given = getattr(feeds.get(spec.name), "shape", ())
            if spec.shape == () and set(given) == {1}:
                ranks.add((spec.name, len(given)))
            elif spec.shape is not None and len(given) == len(spec.shape):
                for axis, name in enumerate(spec.shape):
                    if isinstance(name, str):
                        places.setdefault(name, {})[spec.name, axis] = given[axis]
        unequal = (sizes for sizes in places.values() if len(set(sizes.values())) > 1)
        fed = frozenset(name for name in feeds if name in overridable)
        return cls(fed, frozenset(place for sizes in unequal for place in sizes), frozenset(ranks))

    def applied_to(self, source: Path | bytes) -> "onnx.ModelProto":
        import onnx_ir as ir

        from ...frontend.onnx.reader import from_proto, parse_model, read_model

        model = read_model(source) if isinstance(source, Path) else from_proto(parse_model(source))
        proto = ir.serde.serialize_model(model)  # With any external weights in it.
        for index in reversed(range(len(proto.graph.initializer))):
            if proto.graph.initializer[index].name in self.fed_initializers:
                del proto.graph.initializer[index]
        for index, value in enumerate(proto.graph.input):
            for _ in range(dict(self.scalar_ranks).get(value.name, 0)):
                value.type.tensor_type.shape.dim.add(dim_value=1)
            for axis, size in enumerate(value.type.tensor_type.shape.dim):
                if (value.name, axis) in self.free_sizes:
                    size.dim_param = f"size_{index}_{axis}"
        return proto
