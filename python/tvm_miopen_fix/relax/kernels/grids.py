"""Launches a kernel on any number of blocks, within HIP's limit of 2**32 threads a dimension."""

from tvm import tirx

from ...tvm_compat.types import PrimExpr
from . import builders, indices
from .code import Code, Value
from .indices import Index
from .sizes import on_host

_MOST_BLOCKS = 2**21


class Grid:
    """`blocks` blocks of `threads`. Where `block` is not below `blocks`, the block is surplus."""

    def __init__(self, blocks: Index, threads: int) -> None:
        self._blocks, self._threads = blocks, threads
        self._ids = [tirx.Var(name, "int32") for name in ("block", "block_row", "thread")]
        self._is_folded = blocks.high > _MOST_BLOCKS
        self.code = Code()
        column, row, thread = (self._id(variable) for variable in self._ids)
        self.thread = indices.given(thread, 0, threads - 1)
        if self._is_folded:
            last_row = min(blocks.high // _MOST_BLOCKS, 2**31 - 1)
            first = indices.given(row, 0, last_row) * _MOST_BLOCKS
            self.block = first + indices.given(column, 0, _MOST_BLOCKS - 1)
        else:
            self.block = indices.counter(column, blocks)

    def launch(self, body: PrimExpr) -> PrimExpr:
        """Nothing is launched on no blocks, which HIP would refuse."""
        blocks, rows = on_host(self._blocks), None
        if self._is_folded:
            rows = tirx.ceildiv(blocks, _MOST_BLOCKS).astype("int32")
            blocks = tirx.min(blocks, _MOST_BLOCKS)
        kernel = builders.launch(blocks.astype("int32"), rows, self._threads, self._ids, body)
        return kernel if self._blocks.low > 0 else builders.host_branch(blocks > 0, kernel)

    def _id(self, variable: PrimExpr) -> Value:
        return self.code.value("int32", lambda: variable, now=True)
