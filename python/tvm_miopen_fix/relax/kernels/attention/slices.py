"""Writes attention as separate products, for one slice of the queries after another.

Wide heads do not fit the fused kernel. Only a slice's scores are stored, so memory stays linear.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from tvm import te, tirx

from ....offload.products import Product
from ....tvm_compat import tir
from ....tvm_compat.types import PrimFunc, Stmt
from .. import builders, indices
from ..code import Code, Value
from ..evaluation import Point
from ..indices import index
from ..lowering import lower
from ..reading import Reader
from ..sizes import on_host
from ..thread_groups import Gpu
from ..tiled import choice, gemms
from ..tiled.layers import SizedLayer, are_small
from ..tiled.problems import Problem, problem_of
from ..tiled.writing import write
from .parts import Attention
from .products import SizedAttention
from .softmax import boost_of, weights_of

_SLICE = 1024  # Queries. Fewer would leave much of a GPU idle in the second product.
_USUAL_KEYS = 4096  # As in a VAE for images of 512x512.


class Slices:
    """The last slice ends at the last query, so it may repeat some of the one before."""

    def __init__(self, attention: Attention, gpu: choice.MatrixGpu, ordinary: bool) -> None:
        self._softmax = _softmax_of_slice(attention)
        buffers = (tir.parameter_buffer(self._softmax, k) for k in range(2))
        scratch = self._scratch = list(map(attention.reader.tensor, buffers))
        self.sized = sized = SizedAttention(attention, ordinary, scratch)
        shape, self._boost = sized.sizes.shape(scratch[0]), boost_of(attention.dtype)
        rows, self._start = shape[1], tirx.Var("first_query", "int64")
        unit = math.gcd(sized.queries.alignment, _SLICE)  # It divides the start of every slice.
        start = Value("int64", lambda: self._start // unit)
        self._first = indices.given(start, 0, max(sized.queries.high - _SLICE, 0) // unit) * unit

        queries = sized.scoring.left
        shifted = replace(
            queries, place=lambda head, row, term: queries.place(head, self._first + row, term)
        )
        values = (*shape[:1], shape[2], index(sized.width))
        weights = gemms.of_product(Product(False, False), shape, values, (*shape[:2], values[2]))
        is_small = sized.is_small and are_small([shape])
        layer = partial(SizedLayer, memory=sized.memory, is_small=is_small)
        scoring = replace(sized.scoring, rows=rows, left=shifted)
        weighing = replace(sized.weighing, rows=rows, left=weights.left)
        q, k, v = sized.sources
        self._layers = [
            layer(scoring, (q, k), scratch[:1], finish=self._store_logits),
            layer(weighing, (scratch[1], v), attention.last.outputs, finish=self._store_results),
        ]
        self._layouts = [
            choice.fastest(layer, gpu, _usual(layer)) if ordinary else choice.smallest(layer, gpu)
            for layer in self._layers
        ]

    def __str__(self) -> str:
        return f"slices: {', '.join(str(layout.tiling) for layout in self._layouts)}"

    def write(self, gpu: Gpu) -> Stmt:
        """Returns the host's loop over the slices."""
        scoring, weighing = map(write, self._layers, self._layouts)
        softmax = lower(*Reader().stages(self._softmax), gpu)
        queries, number = on_host(self.sized.queries), tirx.Var("slice", "int64")
        start = tirx.Bind(self._start, tirx.min(number * _SLICE, tirx.max(queries - _SLICE, 0)))
        body = builders.sequence([start, scoring, softmax, weighing])
        count = tirx.ceildiv(queries, _SLICE)
        loop = tirx.For(number, tir.int64(0), count, tirx.ForKind.SERIAL, body)
        return builders.sequence([*(builders.allocation(t.stored) for t in self._scratch), loop])

    def _store_logits(self, code: Code, points: Sequence[Point], scores: Sequence[Value]) -> None:
        logits = self.sized.logits(code, points[0][0], self._in_whole(points), scores)
        self.sized.memory.store(code, self._scratch[0], dict(zip(points, logits, strict=True)))

    def _store_results(self, code: Code, points: Sequence[Point], sums: Sequence[Value]) -> None:
        factor = code.constant("float32", 2.0**-self._boost)
        results = [code.apply_to_data("Mul", "float32", total, factor) for total in sums]
        self.sized.store(code, points[0][0], self._in_whole(points), results)

    def _in_whole(self, points: Sequence[Point]) -> list[Point]:
        return [(self._first + row, column) for _, row, column in points]


def _usual(layer: SizedLayer) -> Problem:
    """Guesses that symbolic lengths are long, since short ones take little time anyway."""
    gemm = layer.gemm
    rows, columns, terms = (
        size.constant or min(size.high, _USUAL_KEYS)
        for size in (gemm.rows, gemm.columns, gemm.terms)
    )
    return replace(problem_of(layer), rows=rows, columns=columns, terms=terms)


def _softmax_of_slice(attention: Attention) -> PrimFunc:
    """Returns a function from the logits to the weights, which have the type of the values."""
    *batch, queries, keys = attention.stage("logits").outputs[0].stored.shape
    shape = [tir.int64(tir.product(batch)), tirx.min(queries, tir.int64(_SLICE)), keys]
    logits = te.placeholder(shape, "float32", "slice_logits")
    weights, factor = weights_of(logits, attention.note.guard), 2.0 ** boost_of(attention.dtype)
    result = te.compute(
        shape, lambda *at: (weights(*at) * factor).astype(attention.dtype), "slice_weights"
    )
    return cast(PrimFunc, te.create_prim_func([logits, result]))
