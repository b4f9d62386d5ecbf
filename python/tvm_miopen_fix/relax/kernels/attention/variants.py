"""Writes the kernels of attention, and the host code that picks some for each call."""

from collections.abc import Callable

from ....tvm_compat.types import PrimExpr, Stmt, Target
from .. import builders, indices
from ..grids import Grid
from ..indices import index
from ..integers import is_less
from ..scheduling import describe
from ..sizes import on_host
from ..tiled.variants import matrix_gpu, tests_of_choice
from . import choice
from .fused import write_fused
from .parts import Attention
from .products import SizedAttention
from .slices import Slices

_WIDE_HEAD = 64  # Features. With more, tiles must be small, and separate products may be faster.
_SAMPLES, _THREADS = 256, 64
_SAMPLE_STEP = 2**31 - 1  # A prime, so that the samples differ in all their coordinates.


def attention_kernels(
    attention: Attention, target: Target, chosen: PrimExpr | None
) -> tuple[tuple[str, ...], Stmt]:
    """Returns the names of the candidates, and their launches, as `tiled_kernels` does."""
    gpu, sized = matrix_gpu(target, attention.dtype), SizedAttention(attention, ordinary=True)
    if chosen is None:
        layouts, limits = choice.by_size(sized, gpu)
        tests = [on_host(sized.heads * sized.queries) < limit for limit in limits]
    else:
        layouts = choice.candidates(sized, gpu)
        tests = tests_of_choice(chosen, len(layouts))
    names, bodies = [str(layout.tiling) for layout in layouts], []
    if layouts:
        fused = builders.host_choice(tests, [write_fused(sized, layout) for layout in layouts])
        smallest = min(choice.fitting(sized, gpu), key=lambda layout: layout.registers)

        def rare() -> Stmt:
            return write_fused(SizedAttention(attention, ordinary=False), smallest)

        bodies.append(_unless_rare(sized, fused, rare))
    is_wide = max(sized.depth, sized.width) > _WIDE_HEAD
    if not layouts or (is_wide and chosen is not None):
        slices, threads = Slices(attention, gpu, ordinary=True), describe(target)

        def rare_slices() -> Stmt:
            return Slices(attention, gpu, ordinary=False).write(threads)

        names.append(str(slices))
        bodies.append(_unless_rare(slices.sized, slices.write(threads), rare_slices))
    is_fused = [chosen < len(layouts)] if chosen is not None and len(bodies) > 1 else []
    return tuple(names), builders.host_choice(is_fused, bodies)


def _unless_rare(sized: SizedAttention, usual: Stmt, rare: Callable[[], Stmt]) -> Stmt:
    """Adds the kernels for empty and huge tensors, where the sizes are symbolic."""
    assumptions = sized.sizes.assumptions()
    return usual if assumptions is None else builders.host_branch(assumptions, usual, rare())


def sample_kernel(attention: Attention) -> Stmt:
    """Returns a launch that stores a few results, each by the plain formula in one thread."""
    sized = SizedAttention(attention, ordinary=False)
    grid = Grid(index(_SAMPLES // _THREADS), _THREADS)
    shape = sized.sizes.shape(attention.last.outputs[0])
    number, elements = grid.block * _THREADS + grid.thread, indices.volume(shape)
    with grid.code.when(is_less(grid.code, number, elements)):
        position = number * _SAMPLE_STEP % indices.maximum(elements, index(1))
        sized.evaluator(grid.code).store(attention.last, [indices.unflatten(position, shape)])
    return grid.launch(grid.code.finish())
