"""The launch of a kernel whose blocks each take one tile, and have barriers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from ....tvm_compat.types import Stmt
from .. import indices
from ..code import Value
from ..grids import Grid
from ..indices import Index, index
from ..integers import Condition, integer, is_less, repeat, small_integer
from ..sizes import on_host

_MOST_BLOCKS = 2**30  # For small tensors. There are fewer blocks than outputs.


class TileLaunch:
    """Has a block for each point of `shape`. `is_small` says that all addresses fit 32 bits."""

    def __init__(self, shape: Sequence[Index], threads: int, is_small: bool) -> None:
        blocks, self.is_small = indices.volume(shape), is_small
        if is_small and blocks.high > _MOST_BLOCKS:
            count = on_host(blocks)
            blocks = indices.given(Value("int64", lambda: count), 1, _MOST_BLOCKS)
        self._grid = Grid(blocks, threads)
        self.code, self.thread = self._grid.code, self._grid.thread
        # Surplus blocks repeat the last, so that no barrier stands in a branch.
        number = indices.minimum(self._grid.block, indices.maximum(blocks - 1, index(0)))
        self.ids = indices.unflatten(self.counter(number, blocks), shape)

    def finish(self) -> Stmt:
        return self._grid.launch(self.code.finish())

    def rolled(self, extent: Index) -> AbstractContextManager[Index]:
        """Opens a loop that LLVM neither peels nor unrolls, which would double its work."""
        code = self.code
        if extent.high == 1:
            return repeat(code, extent)
        return code.loop(extent, self._hidden(extent))

    def is_left(self, step: Index, steps: Index) -> Condition:
        """Tests that a loop has this step, in a way that gives LLVM no reason to peel it."""
        test = is_less(self.code, step, steps)
        if isinstance(test, bool) or steps.constant is None:
            return test
        count = self._hidden(steps)
        return self.code.apply(
            "LT", "bool", self.code.cast(integer(self.code, step), count.dtype), count
        )

    def integer(self, value: Index) -> Value:
        """Returns an index that is no larger than an address wherever it is used."""
        return (small_integer if self.is_small else integer)(self.code, value)

    def counter(self, value: Index, extent: Index) -> Index:
        """Returns a value that is known to lie below `extent`, as one symbol."""
        return indices.counter(self.integer(value), extent)

    def _hidden(self, extent: Index) -> Value:
        count = integer(self.code, extent)
        zero = self.code.cast(self._grid.hidden_zero(), count.dtype)
        return self.code.apply("Add", count.dtype, count, zero)
