"""Writes a layer's kernels, and the host code that picks one for each call."""

from tvm import tirx

from ....offload.target_queries import matrix_instruction
from ....rocm.families import compute_units_of
from ....tvm_compat.types import PrimExpr, Stmt, Target
from .. import builders, indices
from ..lowering import for_any_size
from ..scheduling import describe
from ..sizes import on_host
from . import choice
from .layers import Layer, SizedLayer, sized_layer
from .problems import likely_problems
from .writing import write


def tiled_kernels(
    layer: Layer, target: Target, chosen: PrimExpr | None
) -> tuple[tuple[str, ...], Stmt]:
    """Returns the names of the tilings, and their launches.

    `chosen` is the number of the one to run. Without it, the sizes decide. Empty and huge tensors
    take one more kernel, which computes in 64 bits.
    """
    sized = sized_layer(layer, ordinary=True)
    gpu = matrix_gpu(target, layer.operands[0].dtype)
    if chosen is None:
        layouts, limits = choice.by_size(sized, gpu)
        outputs = on_host(indices.volume([sized.gemm.batches, sized.gemm.rows, sized.gemm.columns]))
        tests = [outputs < limit for limit in limits]
    else:
        layouts = choice.candidates(sized, gpu)
        tests = tests_of_choice(chosen, len(layouts))
    body = builders.host_choice(tests, [write(sized, layout) for layout in layouts])
    if (assumptions := sized.memory.sizes.assumptions()) is not None:
        body = builders.host_branch(assumptions, body, _for_rare_sizes(layer, sized, target))
    return tuple(str(layout.tiling) for layout in layouts), body


def _for_rare_sizes(layer: Layer, sized: SizedLayer, target: Target) -> Stmt:
    """A layer that is usually tiny does without tiles here, which are slow to compile."""
    if all(problem.is_tiny for problem in likely_problems(sized)):
        return for_any_size(layer.stages, layer.intermediates, describe(target))
    general = sized_layer(layer, ordinary=False)
    layout = choice.smallest(general, matrix_gpu(target, layer.operands[0].dtype))
    return general.memory.sizes.guarded(write(general, layout))


def matrix_gpu(target: Target, dtype: str) -> choice.MatrixGpu:
    units = compute_units_of(str(target.attrs["mcpu"]))
    return choice.MatrixGpu(matrix_instruction(target, dtype), units, describe(target).block)


def tests_of_choice(chosen: PrimExpr, count: int) -> list[PrimExpr]:
    """Returns a test for the number of each candidate but the last."""
    return [tirx.EQ(chosen, tirx.const(k, "int64")) for k in range(count - 1)]
