"""Writes the kernel of a layer, following a tiling."""

import math
from collections.abc import Sequence
from functools import partial, reduce

from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import PrimExpr, Stmt
from .. import builders, indices
from ..code import Value
from ..indices import Index, index
from ..integers import all_within, both, is_zero
from ..memory import vector_width
from .blocks import block_at, grid_shape
from .copying import Copier
from .gemms import Bounds
from .launching import TileLaunch
from .layers import SizedLayer
from .tilings import WORD_BYTES, Layout
from .waves import Wave, source_of
from .words import SharedMemory

_LEAST_ROOM = 16 * 1024  # The bytes of shared memory that the sums may take in any case.


def write(layer: SizedLayer, layout: Layout) -> Stmt:
    """Returns the launch of a kernel that stores the layer's results."""
    return _Kernel(layer, layout).write()


class _Kernel:
    def __init__(self, layer: SizedLayer, layout: Layout) -> None:
        self._layer, self._layout = layer, layout
        shape = grid_shape(layer.gemm, layer.images, layout)
        self._launch = launch = TileLaunch(shape, layout.threads, layer.is_small)
        self._code, self._thread, self._rolled = launch.code, launch.thread, launch.rolled
        self._block = block = block_at(layer.gemm, layer.images, layout, launch.ids)

        panels = (block.rows.size + block.columns.size) // layout.per_word
        room, self._passes = max(panels, _LEAST_ROOM // WORD_BYTES), 1
        while layout.sum_words(self._passes) > room and self._passes < layout.fragments[1]:
            self._passes *= 2
        words = max(panels, layout.sum_words(self._passes))
        self._shared = SharedMemory(self._code, words)
        self._wave = Wave(self._code, layout, self._thread)

    def write(self) -> Stmt:
        self._sum()
        self._finish()
        return self._launch.finish()

    def _sum(self) -> None:
        code, block, layout = self._code, self._block, self._layout
        panels, firsts = (block.rows, block.columns), (0, block.rows.size)
        copiers = [
            Copier(self._launch, layout, panel, tensor, self._layer.memory.sizes.ordinary)
            for panel, tensor in zip(panels, self._layer.operands, strict=True)
        ]
        for copier in copiers:
            copier.load(index(0))
        with self._rolled(block.steps) as step:
            for copier, panel, first in zip(copiers, panels, firsts, strict=True):
                with code.when(is_zero(code, step % panel.period)):
                    copier.store(self._shared, first)
            code.do(builders.barrier)
            for copier, panel in zip(copiers, panels, strict=True):
                turn = step // panel.period + 1
                is_left = self._launch.is_left(turn, block.steps // panel.period)
                with code.when(both(code, is_zero(code, step % panel.period), is_left)):
                    copier.load(turn)
            sources = list(map(partial(source_of, self._shared, step), panels, firsts))
            inner_first = sources if layout.stores_rows else sources[::-1]
            self._wave.multiply(inner_first, block.window, self._rolled)
            code.do(builders.barrier)

    def _finish(self) -> None:
        """Passes the sums through shared memory, so that each thread gets whole vectors."""
        code, layout, passes = self._code, self._layout, self._passes
        inner, outer = layout.lines[0], layout.lines[1] // passes
        fragments = layout.fragments[1] // passes
        widest = max(vector_width(tensor.dtype) for tensor in self._layer.results)
        share = max(1, inner * outer // layout.threads)
        width = math.gcd(widest, self._block.store_run, share)
        vectors = inner * outer // width

        def cell(share: Index, a: Index, b: Index) -> Index:
            return (share * outer + b) * layout.sum_pitch + a

        with self._rolled(index(passes)) as turn:
            for each in range(passes):
                with code.when(is_zero(code, turn - each)):
                    chosen = range(each * fragments, (each + 1) * fragments)
                    self._wave.write_sums(self._shared, chosen, cell)
            code.do(builders.barrier)
            rounds = -(-vectors // layout.threads)
            with self._rolled(index(rounds)) as step:
                vector = step * layout.threads + self._thread
                b, a = indices.divide(vector * width, index(inner))
                line = turn * outer + b
                position = self._block.position(*((a, line) if layout.stores_rows else (line, a)))
                with code.when(all_within(code, [(vector, index(vectors)), *position])):
                    shares = range(layout.tiling.waves[2])
                    parts = [self._read(cell(index(each), a, b), width) for each in shares]
                    add = partial(code.apply_to_data, "Add", "float32")
                    sums = [reduce(add, terms) for terms in zip(*parts, strict=True)]
                    self._store(position, sums)
            if passes > 1:
                code.do(builders.barrier)

    def _read(self, cell: Index, count: int) -> list[Value]:
        array = self._code.array("uint32", count)
        self._shared.read(cell, count, array, 0)

        def number(k: int) -> PrimExpr:
            return tir.reinterpret("float32", tirx.BufferLoad(array, [k]))

        return [Value("float32", partial(number, k)) for k in range(count)]

    def _store(self, position: Bounds, sums: Sequence[Value]) -> None:
        """Applies the epilogue to neighbouring sums, and stores the results."""
        code, axis = self._code, self._block.store_axis
        units = [len(sums) if k == axis else 1 for k in range(len(position))]
        first = [
            self._launch.counter(at // unit, size // unit) * unit
            for (at, size), unit in zip(position, units, strict=True)
        ]
        outputs = [
            self._block.output([at + step * (k == axis) for k, at in enumerate(first)])
            for step in range(len(sums))
        ]
        with code.when(all_within(code, outputs[0][1])):
            self._layer.finish(code, [point for point, _ in outputs], sums)
