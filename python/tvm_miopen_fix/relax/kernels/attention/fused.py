"""Writes attention as one kernel, which never stores the scores."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

from ....tvm_compat.types import Buffer, Stmt
from .. import builders, indices, thread_groups
from ..arithmetic import as_value, select
from ..code import Register
from ..indices import Index, index
from ..integers import all_within, is_less, is_zero, negation
from ..tiled.copying import Copier
from ..tiled.gathering import columns_panel, rows_panel, sliding_panel
from ..tiled.launching import TileLaunch
from ..tiled.waves import Source, Wave, source_of
from ..tiled.words import SharedMemory, pack
from .causality import visible_keys
from .products import SizedAttention
from .softmax import OnlineSoftmax, boost_of
from .tilings import FusedLayout

_ZERO = index(0)


def write_fused(sized: SizedAttention, layout: FusedLayout) -> Stmt:
    """Returns the launch of the kernel."""
    return _Kernel(sized, layout).write()


class _Kernel:
    """A *slot* is the number of one of a lane's queries."""

    def __init__(self, sized: SizedAttention, layout: FusedLayout) -> None:
        self._sized, self._layout, tiling = sized, layout, layout.tiling
        shape = [sized.heads, indices.pieces(sized.queries, tiling.queries)]
        self._launch = launch = TileLaunch(shape, layout.scoring.threads, sized.is_small)
        code, thread, lanes = launch.code, launch.thread, layout.instruction.lanes
        self._code, self._head, self._first = code, launch.ids[0], launch.ids[1] * tiling.queries
        self._holder = layout.holder(thread % lanes)
        self._scores = Wave(code, layout.scoring, thread)
        self._sums = Wave(code, layout.weighing, thread)
        self._lines = self._scores.outer_lines()
        exchanges = [thread_groups.exchange(code, lanes, thread, b) for b in layout.holder_bits]
        options = sized.attention.plain_scale, boost_of(layout.instruction.dtype)
        self._softmaxes = [OnlineSoftmax(code, exchanges, *options) for _ in self._lines]

    def write(self) -> Stmt:
        self._sum()
        self._finish()
        return self._launch.finish()

    def _sum(self) -> None:
        """Each panel is loaded during the other product, and stored in front of a barrier."""
        code, launch, sized, layout = self._code, self._launch, self._sized, self._layout
        scoring, weighing, tiling = layout.scoring, layout.weighing, layout.tiling
        key_order = partial(layout.line_for, run=layout.run)
        feature_order = partial(layout.line_for, run=layout.held)
        q_panel = rows_panel(sized.scoring, scoring, self._head, self._first)
        k_panel = sliding_panel(sized.scoring, scoring, self._head, key_order)
        v_panel = columns_panel(sized.weighing, weighing, self._head, _ZERO, feature_order)
        panels, layouts = (q_panel, k_panel, v_panel), (scoring, scoring, weighing)
        q, k, v = (
            Copier(launch, *each, sized.sizes.ordinary)
            for each in zip(layouts, panels, sized.sources, strict=True)
        )
        pitch = weighing.pitch(tiling.keys)
        cells = [panel.size for panel in panels]
        if not layout.keeps_weights:
            cells.append(tiling.queries * pitch)
        q_shared, k_shared, v_shared, *others = self._shared_memory(cells)
        queries, keys, values = map(source_of, (q_shared, k_shared, v_shared), [_ZERO] * 3, panels)
        weights = Source(others[0], lambda line, _: line * pitch) if others else None

        q.load(_ZERO)
        k.load(_ZERO)
        q.store(q_shared, 0)
        held = [self._scores.new_operand(1) for _ in range(scoring.turns * layout.keeps_queries)]
        if held:
            code.do(builders.barrier)
            for turn, array in enumerate(held):
                self._scores.read(1, queries, index(turn), array)
            code.do(builders.barrier)

        visible = visible_keys(sized, self._head, self._first + (tiling.queries - 1))
        steps = indices.pieces(visible, tiling.keys)
        with launch.rolled(steps) as step:
            k.store(k_shared, 0)
            code.do(builders.barrier)
            v.load(step)
            self._scores.clear()
            if held:
                self._scores.multiply_held(keys, held)
            else:
                self._scores.multiply((keys, queries), (), launch.rolled)
            self._make_logits(step * tiling.keys)
            kept = self._make_weights(weights)
            v.store(v_shared, 0)
            code.do(builders.barrier)
            with code.when(is_less(code, step + 1, steps)):
                k.load(step + 1)
            if weights:
                self._sums.multiply((values, weights), (), launch.rolled)
            else:
                self._sums.multiply_held(values, kept)

    def _shared_memory(self, cells: Sequence[int]) -> list[SharedMemory]:
        """Returns an array for each size. Queries that stay in registers only pass through one."""
        first, *words = (count // self._layout.scoring.per_word for count in cells)
        if not self._layout.keeps_queries:
            return [SharedMemory(self._code, count) for count in (first, *words)]
        largest = words.index(max(words))
        words[largest] = max(words[largest], first)
        arrays = [SharedMemory(self._code, count) for count in words]
        return [arrays[largest], *arrays]

    def _registers(self, wave: Wave, fragments: int, slot: int) -> list[Register]:
        """Returns the lane's sums for one query, in the order of their keys or features."""
        held = self._layout.held
        outer, line = divmod(slot, len(self._layout.instruction.b_lines(0)))
        inner = itertools.product(range(fragments), range(held))
        return [wave.sum(fragment, outer, line * held + k) for fragment, k in inner]

    def _score_registers(self, slot: int) -> list[Register]:
        return self._registers(self._scores, self._layout.scoring.fragments[0], slot)

    def _sum_registers(self, slot: int) -> list[Register]:
        return self._registers(self._sums, self._layout.weighing.fragments[0], slot)

    def _position(self, count: int, run: int) -> Index:
        """Returns the key or the feature of the lane's sum with this number."""
        return (self._holder + count // run * self._layout.holders) * run + count % run

    def _make_logits(self, first: Index) -> None:
        """Turns the scores of the keys from `first` on into logits, and hides the padding."""
        code, sized, layout = self._code, self._sized, self._layout
        rows = list(map(self._score_registers, range(len(self._lines))))
        keys = [first + self._position(k, layout.run) for k in range(len(rows[0]))]
        if sized.attention.plain_scale is None:
            unit = math.gcd(sized.keys.alignment, layout.run)  # Masks are read in such vectors.
            existing = [_clamped(key, sized.keys, unit) for key in keys]
            for line, row in zip(self._lines, rows, strict=True):
                query = _clamped(self._first + line, sized.queries, 1)
                pairs, scores = [(query, key) for key in existing], list(map(code.read, row))
                for pair in zip(row, sized.logits(code, self._head, pairs, scores), strict=True):
                    code.write(*pair)
        if sized.keys.alignment % layout.tiling.keys:
            hidden = code.constant("float32", -math.inf)
            with code.when(is_less(code, sized.keys, first + layout.tiling.keys)):
                for key, column in zip(keys, zip(*rows, strict=True), strict=True):
                    is_padding = negation(code, is_less(code, key, sized.keys))
                    for register in column if is_padding else ():
                        logit = select(code, is_padding, hidden, code.read(register), "float32")
                        code.write(register, as_value(code, logit, "float32"))

    def _make_weights(self, target: Source | None) -> list[Buffer]:
        """Lets the sums fade, and leaves the weights in shared memory, or in registers by turn."""
        code, layout, per_word = self._code, self._layout, self._layout.weighing.per_word
        run, words = layout.run, layout.run // per_word
        turns = range(layout.tiling.keys // (run * layout.holders))
        kept = [code.array("uint32", len(self._lines) * words) for _ in turns]
        for slot, (line, softmax) in enumerate(zip(self._lines, self._softmaxes, strict=True)):
            weights, fading = softmax.step(list(map(code.read, self._score_registers(slot))))
            for register in self._sum_registers(slot):
                faded = code.apply_to_data("Mul", "float32", code.read(register), fading)
                code.write(register, faded)
            for turn, array in zip(turns, kept, strict=True):
                numbers = weights[turn * run : (turn + 1) * run]
                pack(code, numbers, layout.instruction.dtype, array, slot * words)
                if target:
                    cell = target.start(line, ()) + self._position(turn * run, run)
                    target.shared.write(cell // per_word, words, array, slot * words)
        return kept

    def _finish(self) -> None:
        code, sized, layout = self._code, self._sized, self._layout
        unit, has_no_keys = math.gcd(sized.width, layout.held), is_zero(code, sized.keys)
        for slot, (line, softmax) in enumerate(zip(self._lines, self._softmaxes, strict=True)):
            divide = softmax.divider(sized.attention.note.guard, has_no_keys)
            registers, query = self._sum_registers(slot), self._first + line
            with code.when(all_within(code, [(query, sized.queries)])):
                query = self._launch.counter(query, sized.queries)
                for first in range(0, len(registers), unit):
                    feature = self._position(first, layout.held)
                    with code.when(is_less(code, feature, index(sized.width))):
                        results = [divide(code.read(each)) for each in registers[first:][:unit]]
                        pairs = [(query, feature + k) for k in range(unit)]
                        sized.store(code, self._head, pairs, results)


def _clamped(position: Index, size: Index, unit: int) -> Index:
    """Moves a run of `unit` positions that lies past the end to the last such run."""
    last = indices.maximum(size // unit - 1, _ZERO)
    return indices.minimum(position // unit, last) * unit + position % unit
