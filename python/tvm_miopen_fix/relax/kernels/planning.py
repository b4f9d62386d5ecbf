"""Chooses what each thread computes. The choice affects only speed: every plan is right."""

import math
from collections.abc import Sequence
from dataclasses import replace

from . import indices
from .indices import Index, index
from .memory import most_lanes
from .plans import Digit, Plan, Span, rows_and_columns
from .survey import Access, Survey, Total
from .teams import Gpu, Team

_MOST_LOADS = 96  # In a thread's unrolled code.
_MOST_TERMS = 288  # Likewise.
_MOST_OPERATIONS = 768  # Likewise. LLVM is slow on much longer code, and has crashed on it.
_LONG_FORMULA = 64
_ROW_REGISTERS = 32  # A thread keeps so many elements of a row from one pass to the next.
_UNROLLED_WINDOW = 25
_SHORT = 8  # A reduction of so few terms is not worth sharing out.
_SMALL_WINDOW = 64
_MOST_SHARES = 256


def plan(survey: Survey, gpu: Gpu) -> Plan:
    """Raises `NeedsMemoryError` if a reduction does not fit into the stage's kernel."""
    rows, columns = rows_and_columns(survey)
    chosen = _Planner(survey, gpu, rows, columns).plan()
    if survey.code.operations > _LONG_FORMULA:  # Its copies would share little.
        outputs = math.prod(span.tile for span in chosen.rows)
        copies = max(1, _MOST_OPERATIONS // (survey.code.operations * outputs))
        width, unrolled = _power_of_two(min(chosen.team.width, copies)), chosen.team.unrolled
        team = replace(chosen.team, width=width, unrolled=min(unrolled, copies))
        chosen = replace(chosen, team=team)
    if survey.memory.sizes.ordinary:
        return chosen
    return replace(chosen, rows=(Span(rows),), team=Team(chosen.team.size, chosen.team.stride))


class _Planner:
    def __init__(
        self, survey: Survey, gpu: Gpu, rows: tuple[Digit, ...], columns: tuple[Digit, ...]
    ) -> None:
        self._survey, self._gpu, self._rows, self._columns = survey, gpu, rows, columns
        self._count = survey.usual(Span(rows).extent)
        self._main = survey.main_access
        tensors = [survey.stage.outputs[0], *([self._main.tensor] if self._main else [])]
        self._lanes = max(most_lanes(tensor.dtype) for tensor in tensors)
        self._loads = max(1, len({(access.tensor, access.address) for access in survey.accesses}))

    def plan(self) -> Plan:
        survey = self._survey
        if not survey.totals:
            return Plan(self._transposing() or self._flat())
        total = max(survey.totals, key=lambda total: survey.usual(*total.extents))
        length = survey.usual(*total.extents)
        sliding = [d for d in self._rows if survey.is_window(survey.symbols[d.axis])]
        reusing = sliding or self._reusing_digits(total)
        is_parallel_enough = length <= _SMALL_WINDOW or self._count >= self._gpu.busy // 4
        if reusing and is_parallel_enough and not self._columns:
            return self._windows(reusing, total)
        if indices.volume(total.extents).constant is None:
            length = max(256, 16 * self._gpu.busy // self._count)  # Few rows may be long ones.
        return self._reduction(total, length)

    def _stride(self, digit: Digit, access: Access | None = None) -> Index | None:
        access = access or self._main
        stride = access.stride(self._survey.symbols[digit.axis]) if access else None
        return None if stride is None else stride * digit.unit

    def _affordable(self, tile: int) -> int:
        """The tile, halved until there are threads enough and their code is short."""
        while tile > 1 and (
            self._count // tile < self._gpu.busy // 4
            or tile * self._loads > _MOST_LOADS
            or tile * self._survey.code.operations > _MOST_OPERATIONS
        ):
            tile //= 2
        return tile

    def _flat(self) -> tuple[Span, ...]:
        return (Span(self._rows, self._affordable(self._lanes)),)

    def _transposing(self) -> tuple[Span, ...]:
        """A thread loads a square by its rows and stores it by its columns."""
        rows, strides = self._rows, [self._stride(digit) for digit in self._rows]
        if self._main is None or 2 * self._survey.elements_of(self._main) < self._count:
            return ()
        if index(1) not in strides[:-1] or strides[-1] in (None, index(0), index(1)):
            return ()

        def run_until(last: int) -> tuple[Digit, ...]:
            first = last
            while (
                first
                and (step := strides[first])
                and strides[first - 1] == step * rows[first].extent
            ):
                first -= 1
            return rows[first : last + 1]

        read, written = Span(run_until(strides.index(index(1)))), Span(run_until(len(rows) - 1))
        others = Span(tuple(d for d in rows if d not in read.digits + written.digits))
        area = self._affordable(self._lanes * 4)
        across = _exact_tile(written.extent, min(self._lanes, area))
        along = _exact_tile(read.extent, min(self._lanes, area // across))
        if written.extent.high < (_SHORT if across * along > 1 else 64):
            return ()  # Such as the colours of an image: so few lines at a time stay in the cache.
        wanted = 32 if across == 1 < along else 8
        near = _power_of_two(min(wanted, self._survey.usual(written.extent) // across))
        return others, replace(written, tile=across, near=near), replace(read, tile=along)

    def _reusing_digits(self, total: Total) -> list[Digit]:
        """In a product of matrices, the rows of a tile share the loads of one operand."""
        terms = {symbol.atom for symbol in total.symbols}
        operands = [a for a in self._survey.accesses if a.address.roots & terms]
        shared = [[d for d in self._rows if self._stride(d, a) == index(0)] for a in operands]
        return [digits[-1] for digits in shared] if len(shared) == 2 and all(shared) else []

    def _windows(self, reusing: Sequence[Digit], total: Total) -> Plan:
        """A vector along the last axis, times a few steps along one where loads are shared."""
        *outer, last = self._rows
        is_small = self._survey.usual(*total.extents) <= _UNROLLED_WINDOW
        outputs = self._affordable(4 * (self._lanes if is_small else 4))
        tiles = {last: _exact_tile(last.extent, min(self._lanes, outputs))}
        candidates = [digit for digit in outer if digit in reusing]
        if candidates:
            most = min(
                outputs // tiles[last], 8 if tiles[last] == 1 and last.extent.constant else 4
            )
            sizes = range(most, most // 2, -1)
            fitting = (size for size in sizes if candidates[-1].extent.alignment % size == 0)
            tiles[candidates[-1]] = min(next(fitting, most), candidates[-1].extent.high)
        # Small windows are unrolled whole, and of larger ones a line.
        line = total.extents[-1].constant or 1
        unrolled = max(
            min(line, 16), min(_UNROLLED_WINDOW, _MOST_TERMS // math.prod(tiles.values()))
        )
        spans = tuple(Span((digit,), tiles.get(digit, 1)) for digit in self._rows)
        return Plan(spans, team=Team(unrolled=unrolled))

    def _reduction(self, total: Total, length: int) -> Plan:
        gpu, rows = self._gpu, Span(self._rows)
        contiguous = self._contiguous_terms(total)
        run = self._survey.usual(contiguous)
        width = _exact_tile(contiguous, self._lanes)
        neighbours = bool(self._rows) and self._stride(self._rows[-1]) == contiguous
        if neighbours and run <= _SHORT:
            team, tile = self._across_rows(length, width, run)
        else:
            team, tile = self._along_rows(length, width), 1
        threads, terms = self._count // tile * team.size, length // team.size
        shares = min(_MOST_SHARES, gpu.busy // max(threads, 1), terms // 8)
        # Further launches cost more than a moderate loop over a dense row.
        is_dense = threads >= gpu.busy // 4 and contiguous == indices.volume(total.extents)
        if team.size == 1 or terms <= (256 if is_dense else 64):
            shares = 1
        unrolled = min(_ROW_REGISTERS, _MOST_LOADS * 2 // self._loads // tile)
        team = replace(team, unrolled=max(1, unrolled))
        return Plan((replace(rows, tile=tile),), self._columns, team, _power_of_two(shares))

    def _contiguous_terms(self, total: Total) -> Index:
        """How many terms lie side by side in memory."""
        run = index(1)
        for symbol, extent in zip(reversed(total.symbols), reversed(total.extents), strict=True):
            if self._main is None or extent.constant == 1:
                continue
            stride = self._main.stride(symbol)
            if stride is not None and stride != run:
                break
            run *= extent
        return run

    def _along_rows(self, length: int, width: int) -> Team:
        """Neighbouring threads take neighbouring terms."""
        gpu, chunks = self._gpu, max(1, length // width)
        if length <= _SHORT:
            return Team(width=width)
        size = min(
            gpu.block, _covering_power(chunks), _covering_power(max(8, length // 16, chunks // 8))
        )
        if size > gpu.lanes and length <= gpu.lanes * _ROW_REGISTERS:
            size = gpu.lanes  # Shuffles are cheaper than a barrier.
        while size < min(gpu.block, chunks) and self._count * size < gpu.busy // 2:
            size *= 2
        return Team(size, width=width)

    def _across_rows(self, length: int, width: int, run: int) -> tuple[Team, int]:
        """Neighbouring threads take neighbouring rows. Gives the team and the rows in a tile."""
        gpu, last = self._gpu, self._rows[-1].extent
        totals = sum(len(total.stage.outputs) for total in self._survey.totals)
        most = _power_of_two(min(self._lanes, 16 // totals)) if run == 1 else 1
        if length <= _ROW_REGISTERS or self._count >= gpu.busy * most:
            if self._columns:
                most = min(most, _power_of_two(2 * _ROW_REGISTERS // length))
            return Team(width=width), _exact_tile(last, self._affordable(most))
        tile = _exact_tile(last, most)
        stride = min(_covering_power(self._survey.usual(last) // tile), 8, gpu.block)
        while gpu.block // stride > max(1, length // width // 4):
            stride *= 2
        if stride > 32:
            return Team(width=width), 1
        return Team(gpu.block // stride, stride, width), tile


def _exact_tile(extent: Index, most: int) -> int:
    """The largest power of two up to `most` that divides `extent`."""
    return math.gcd(extent.alignment, _power_of_two(most))


def _power_of_two(limit: int) -> int:
    """The largest up to `limit`, or 1."""
    return 1 << (max(limit, 1).bit_length() - 1)


def _covering_power(count: int) -> int:
    """The smallest power of two that is at least `count`."""
    return 1 << (max(count, 1) - 1).bit_length()
