"""NonMaxSuppression.

Each class of each image is a row of boxes, sorted by score and taken in chunks. For a chunk, many
threads first note in bit masks which boxes overlap; one thread a row then chooses among them.
"""

import math
from collections.abc import Callable

from tvm import te

from ....offload.kernel_language import Cell, GlobalArray, loop, threads, threads_over, when
from ....tvm_compat.releases import RELAX
from ....tvm_compat.tir import int64, product, unflattened
from ....tvm_compat.types import PrimExpr
from ...relax.operation import RelaxOperation
from ..operation import Results
from ..registry import converts
from ..scalars import Index, only_element
from ..scans import running_count
from ..sorting import ranking
from ..tensor import Tensor
from .selection import last_total

_BITS = 64
_WORDS = 4  # After them comes one more, which is nonzero for a box that is ruled out already.
_CHUNK = _BITS * _WORDS


@converts("NonMaxSuppression", on=RELAX)
def _non_max_suppression(op: RelaxOperation) -> Results:
    scores = op.input(1).astype("float32")
    batch, classes, length = scores.shape
    corners = _corners(op, op.with_shape(op.input(0), [batch, length, 4]).astype("float32"))
    rows = batch * classes
    limits = [
        (op.optional(position) or op.constant(default, dtype)).astype(dtype)
        for position, default, dtype in (
            (2, 0, "int64"),
            (3, 0, "float32"),
            (4, -math.inf, "float32"),
        )
    ]
    order = ranking(op, scores.reshape([rows, length]), length)
    kept, counts, _ = op.launch(
        _choose,
        [corners, scores, order, *limits],
        ([rows, length], "int32"),
        ([rows], "int32"),
        ([rows, _CHUNK, _WORDS + 1], "int64"),
    )
    totals = running_count(op, counts)
    return op.launch(_list, [scores, kept, counts, totals], ([last_total(op, totals), 3], "int64"))


def _corners(op: RelaxOperation, boxes: Tensor) -> Tensor:
    """The two lower coordinates of each box, and then the two upper ones."""
    centred = op.attribute("center_point_box", 0)

    def element(index: Index, box: te.Tensor) -> PrimExpr:
        first, second = (box(*index[:2], index[2] % 2 + offset) for offset in (0, 2))
        if centred:
            return te.if_then_else(index[2] < 2, first - second * 0.5, first + second * 0.5)
        return te.if_then_else(index[2] < 2, te.min(first, second), te.max(first, second))

    return op.compute(boxes.shape, element, boxes)


def _overlap_test(
    corners: GlobalArray, image: PrimExpr, box: PrimExpr, limit: PrimExpr
) -> Callable[[PrimExpr], PrimExpr]:
    own = [Cell(corners(image, box, k)).value for k in range(4)]

    def overlaps(other_box: PrimExpr) -> PrimExpr:
        other = [Cell(corners(image, other_box, k)).value for k in range(4)]
        sides = [te.min(own[k + 2], other[k + 2]) - te.max(own[k], other[k]) for k in (0, 1)]
        shared = Cell(product(sides)).value
        areas = [Cell((each[2] - each[0]) * (each[3] - each[1])).value for each in (own, other)]
        return te.all(
            sides[0] > 0.0, sides[1] > 0.0, shared / (areas[0] + areas[1] - shared) > limit
        )

    return overlaps


def _choose(
    corners: GlobalArray,
    scores: GlobalArray,
    order: GlobalArray,
    most: GlobalArray,
    overlap_limit: GlobalArray,
    score_limit: GlobalArray,
    kept: GlobalArray,
    counts: GlobalArray,
    masks: GlobalArray,
) -> None:
    rows, length = order.shape
    with threads(rows) as row:
        counts[row] = 0
    with loop((int64(length) + _CHUNK - 1) // _CHUNK) as chunk:
        first = chunk * _CHUNK
        with threads_over(masks.shape) as (row, place, word):
            image, label = unflattened(row, scores.shape[:2])
            with when(first + place < length):
                box, mask = Cell(order(row, first + place)).value, Cell(-1)
                has_room = int64(counts(row)) < only_element(most)
                with when(te.all(has_room, scores(image, label, box) > only_element(score_limit))):
                    overlaps = _overlap_test(corners, image, box, only_element(overlap_limit))
                    in_chunk, mask.value = word < _WORDS, int64(0)
                    rivals = te.if_then_else(
                        in_chunk, te.min(place - word * _BITS, _BITS), int64(counts(row))
                    )
                    with loop(te.max(rivals, 0)) as k:
                        rival = te.if_then_else(
                            in_chunk, order(row, first + word * _BITS + k), kept(row, k)
                        )
                        with when(overlaps(Cell(rival).value)):
                            mask.value = mask.value | (int64(1) << k % _BITS)
                masks[row, place, word] = mask.value
        with threads(rows) as row:
            count, chosen = Cell(int64(counts(row))), [Cell(0) for _ in range(_WORDS)]
            with loop(te.min(length - first, _CHUNK)) as place:
                clashes = masks(row, place, _WORDS)
                for number, bits in enumerate(chosen):
                    clashes = clashes | (masks(row, place, number) & bits.value)
                with when(te.all(clashes.equal(0), count.value < only_element(most))):
                    kept[row, count.value] = order(row, first + place)
                    count.value = count.value + 1
                    for number, bits in enumerate(chosen):
                        with when((place // _BITS).equal(number)):
                            bits.value = bits.value | (int64(1) << place % _BITS)
            counts[row] = count.value


def _list(
    scores: GlobalArray,
    kept: GlobalArray,
    counts: GlobalArray,
    totals: GlobalArray,
    result: GlobalArray,
) -> None:
    """Writes the image, the class and the box of all that were kept."""
    with threads_over(kept.shape) as (row, place), when(place < counts(row)):
        for column, value in enumerate([*unflattened(row, scores.shape[:2]), kept(row, place)]):
            result[totals(row) - counts(row) + place, column] = value
