"""The panels of a GEMM whose terms are each gathered from their own place."""

import math
from collections.abc import Callable
from dataclasses import replace

from ..evaluation import Point
from ..indices import Index, index
from .gemms import Bounds, Gemm, Operand
from .panels import Panel, PanelAxis
from .tilings import Layout

_SQUARES_SIDE_BY_SIDE = 4
Order = Callable[[Index], Index]  # Gives the line of the panel that holds a line of the tile.


def rows_panel(gemm: Gemm, layout: Layout, batch: Index, first: Index) -> Panel:
    return _gathered(gemm, False, layout, batch, first, index)


def columns_panel(
    gemm: Gemm, layout: Layout, batch: Index, first: Index, order: Order = index
) -> Panel:
    return _gathered(gemm, True, layout, batch, first, order)


def sliding_panel(gemm: Gemm, layout: Layout, batch: Index, order: Order) -> Panel:
    """Returns a panel with all terms of some columns, which has the next columns in each step."""

    def from_step(step: Index) -> Panel:
        return columns_panel(gemm, layout, batch, step * layout.tiling.columns, order)

    return replace(from_step(index(0)), place=lambda step, at: from_step(step).place(index(0), at))


def _gathered(
    gemm: Gemm, is_right: bool, layout: Layout, batch: Index, first: Index, order: Order
) -> Panel:
    """Returns a panel with the next terms of each line."""
    operand, count = (gemm.right, gemm.columns) if is_right else (gemm.left, gemm.rows)
    lines = layout.tiling.columns if is_right else layout.tiling.rows
    depth, pitch = layout.tiling.depth, layout.pitch(layout.tiling.depth)
    axes, line_axis, term_axis = _gathering_axes(operand, layout, lines, is_right)

    # A square's lines span all banks, so each 8 lines are moved on by a row of squares.
    skew = max(layout.vector, axes[term_axis].extent) if len(axes) > 2 else 0

    def start(line: Index) -> Index:
        return line * pitch + line // 8 * skew

    def term_of(point: Point) -> Index:
        runs = point[0] if len(axes) > 2 else index(0)
        return runs * axes[term_axis].extent + point[term_axis]

    def place(step: Index, point: Point) -> tuple[Index, Bounds, Bounds]:
        line, term = first + point[line_axis], step * depth + term_of(point)
        address, bounds = operand.place(batch, line, term)
        tail = [] if gemm.terms.alignment % depth == 0 else [(term, gemm.terms)]
        return address, [*tail, *bounds], [] if count.alignment % lines == 0 else [(line, count)]

    return Panel(
        axes,
        term_axis,
        start(index(lines)).offset,
        cell=lambda point: start(order(point[line_axis])) + term_of(point),
        place=place,
        start=lambda line, _step, _tap: start(line),
    )


def _gathering_axes(
    operand: Operand, layout: Layout, lines: int, is_right: bool
) -> tuple[list[PanelAxis], int, int]:
    """Returns axes that let threads load side by side, then those of the lines and the terms."""
    depth, vector, terms = layout.tiling.depth, layout.vector, operand.terms
    words = -(-lines * depth // (layout.threads * layout.per_word))
    share = layout.per_word << (words - 1).bit_length()  # A thread's terms, as a power of two.
    length = math.gcd(terms.length.alignment, vector, share)
    unit = math.gcd(operand.lines.length.alignment, vector, share // layout.per_word)
    if operand.lines.is_contiguous and unit > 1 and not terms.is_contiguous:
        # A thread transposes a square. A few side by side spread their stores over the banks.
        stride, length = (terms.stride, length) if length > 1 else (None, vector)
        length = math.gcd(length, share // unit)
        run = math.gcd(depth, length * _SQUARES_SIDE_BY_SIDE)
        squares = PanelAxis(lines, unit, index(1)), PanelAxis(run, length, stride)
        return [PanelAxis(depth // run), *squares], 1, 2
    if length < layout.per_word:  # Each term has an address of its own.
        if is_right and terms.is_contiguous:
            return [PanelAxis(lines), PanelAxis(depth, layout.per_word)], 0, 1
        return [PanelAxis(depth, math.gcd(vector, share)), PanelAxis(lines)], 1, 0
    if terms.is_contiguous:
        return [PanelAxis(lines), PanelAxis(depth, length, terms.stride)], 0, 1
    return [PanelAxis(depth, length, terms.stride), PanelAxis(lines)], 1, 0
