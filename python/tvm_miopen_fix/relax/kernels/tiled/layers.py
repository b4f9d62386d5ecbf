"""Finds a layer, which is a convolution or product with its epilogue, in a function's stages."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from ....offload.convolution import Axis, Convolution
from ....offload.products import Product
from ....tvm_compat.types import PrimFunc
from .. import indices
from ..analysis import AccessAnalysis, NeedsMemoryError
from ..code import Code, Value
from ..evaluation import Evaluator, Point
from ..memory import Memory
from ..reading import NotAStageError, Reader
from ..sizes import ORDINARY_ELEMENTS, Sizes
from ..stages import Stage, Tensor, producers_of, tensors_of
from . import gemms


@dataclass(frozen=True)
class LayerNote:
    """What the pass that makes a layer tells the kernel generator, in an annotation."""

    operation: Convolution | Product
    dtype: str  # Of the result.
    operator: str  # These two are for the report.
    description: str
    contested: bool  # Whether MIOpen or rocBLAS competes.

    def __str__(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def parse(cls, text: str) -> "LayerNote":
        fields = json.loads(text)
        given = fields.pop("operation")
        if "axes" not in given:
            return cls(Product(**given), **fields)
        axes = tuple(Axis(**axis) for axis in given.pop("axes"))
        return cls(Convolution(axes, **given), **fields)


@dataclass(frozen=True)
class Layer:
    stages: Sequence[Stage]
    intermediates: Collection[Tensor]
    sums: Stage  # In float32. Each term is a product of the two operands.
    reader: Reader  # It has read the stages, and gives equal sizes the same formula.

    @cached_property
    def note(self) -> LayerNote:
        return LayerNote.parse(self.sums.layer or "")

    @property
    def last(self) -> Stage:
        return self.stages[-1]

    @property
    def rounding(self) -> Stage:
        """The stage whose output has the operator's type. It is a cast, or the sums themselves."""
        return self.stages[self.stages.index(self.sums) + (self.note.dtype != "float32")]

    @property
    def operands(self) -> list[Tensor]:
        return [factor.tensors[0] for factor in self.sums.values[0].operands]

    @property
    def stored(self) -> list[Tensor]:
        return [tensor for tensor in tensors_of(self.stages) if tensor not in self.intermediates]

    def has_plain_epilogue(self) -> bool:
        """Tells whether each result needs only the sum at its own place, and no other kernel."""
        (total,), stored = self.sums.outputs, self.stored
        if any(tensor in stored for stage in self.stages[:-1] for tensor in stage.outputs):
            return False
        if any(tensor in self.intermediates for tensor in self.operands):
            return False
        if self.last is self.sums:
            return True
        sizes, producers = Sizes(tensors_of(self.stages), ordinary=True), producers_of(self.stages)
        try:
            analysis = AccessAnalysis(self.last, Memory(sizes, [*stored, total]), producers)
        except NeedsMemoryError:
            return False
        points = {access.point for access in analysis.accesses if access.tensor is total}
        is_same = analysis.shape == sizes.shape(total) and points == {analysis.symbols}
        return is_same and not analysis.totals


def plain_layer_in(function: PrimFunc) -> Layer | None:
    """Returns the layer that the whole function is, or None."""
    reader = Reader()
    try:
        stages, intermediates = reader.stages(function)
    except NotAStageError:
        return None
    layers = [Layer(stages, intermediates, stage, reader) for stage in stages if stage.layer]
    return layers[0] if len(layers) == 1 and layers[0].has_plain_epilogue() else None


@dataclass(frozen=True)
class SizedLayer:
    """A GEMM and what becomes of its sums, for ordinary sizes or for any."""

    gemm: gemms.Gemm
    operands: Sequence[Tensor]
    results: Sequence[Tensor]
    memory: Memory
    is_small: bool  # Whether every address in bytes fits 32 bits.
    finish: Callable[[Code, Sequence[Point], Sequence[Value]], None]  # Stores neighbouring sums.
    images: gemms.Images | None = None


def sized_layer(layer: Layer, ordinary: bool) -> SizedLayer:
    memory = Memory(Sizes(tensors_of(layer.stages), ordinary, layer.last.outputs), layer.stored)
    producers, operation, images = producers_of(layer.stages), layer.note.operation, None
    shapes = list(map(memory.sizes.shape, (*layer.operands, *layer.sums.outputs)))
    if isinstance(operation, Product):
        gemm = gemms.of_product(operation, *shapes)
    elif operation.transposed:
        gemm = gemms.of_transposed_convolution(gemms.Images(operation, *shapes))
    else:
        images = gemms.Images(operation, *shapes)
        gemm = gemms.of_convolution(images)

    def finish(code: Code, points: Sequence[Point], sums: Sequence[Value]) -> None:
        for point, total in zip(points, sums, strict=True):
            code.remember((layer.sums, point), (total,))
        Evaluator(code, memory, producers).store(layer.last, points)

    is_small = are_small(shapes)
    return SizedLayer(gemm, layer.operands, layer.last.outputs, memory, is_small, finish, images)


def are_small(shapes: Iterable[Point]) -> bool:
    return all(indices.volume(shape).high <= ORDINARY_ELEMENTS for shape in shapes)
