"""RNN, GRU and LSTM. One product takes in the whole sequence; then each step is a launch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tvm import te

from ...offload.kernel_language import Cell, GlobalArray, loop, threads, threads_over, when
from ...offload.widening import wide_type
from ...tvm_compat.tir import int64, product, unflattened
from ...tvm_compat.types import PrimExpr, Size
from .indices import checked_range
from .operation import Operation, Results
from .quantization import dequantized
from .registry import MICROSOFT, converts
from .scalars import Index, clamped, or_zero, quotient
from .tensor import Tensor

Function = Callable[[PrimExpr], PrimExpr]

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}
# Each with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., PrimExpr], tuple[float, ...]]] = {
    "affine": (lambda x, a, b: x * a + b, (1.0, 0.0)),
    "elu": (lambda x, a: te.if_then_else(x < 0, (te.exp(x) - 1) * a, x), (1.0,)),
    "hardsigmoid": (lambda x, a, b: te.min(te.max(x * a + b, 0), 1), (0.2, 0.5)),
    "leakyrelu": (lambda x, a: te.if_then_else(x < 0, x * a, x), (0.01,)),
    "relu": (lambda x: te.max(x, 0), ()),
    "scaledtanh": (lambda x, a, b: te.tanh(x * b) * a, (1.0, 1.0)),
    "sigmoid": (te.sigmoid, ()),
    "softsign": (lambda x: x / (te.abs(x) + 1), ()),
    "tanh": (te.tanh, ()),
}


@converts(*_GATES)
def _recurrent(op: Operation) -> Results:
    batch_first = op.attribute("layout", 0)

    def time_first(x: Tensor) -> Tensor:
        return x.transpose(1, 0, 2) if batch_first else x

    x = time_first(op.input(0)).widened()
    weights = op.input(1).widened()
    recurrence = op.input(2).widened()
    network = _Network(op, recurrence.shape[2])
    (length, batch, features), ways, hidden = x.shape, network.ways, network.hidden
    width, state = _GATES[op.op_type] * hidden, [ways, batch, hidden]

    def given(
        position: int, shape: Sequence[Size], arrange: Callable[[Tensor], Tensor] = lambda x: x
    ) -> Tensor:
        tensor = op.optional(position)
        return (
            op.with_shape(arrange(tensor), shape).widened()
            if tensor
            else op.filled(shape, 0, x.dtype)
        )

    weights = weights.reshape([ways * width, weights.shape[2]]).transpose(1, 0)
    inflow = op.call("MatMul", x.reshape([length * batch, features]), weights)
    lengths = op.constant([2**31 - 1], "int32")
    if op.has(4):
        lengths = op.with_shape(checked_range(op, op.input(4), length, "sequence_lens"), [batch])
    operands = [
        inflow.reshape([length, batch, ways, width]),
        op.with_shape(recurrence, [ways, width, hidden]).transpose(0, 2, 1),
        given(3, [ways, 2 * width]),
        lengths,
        given(5, state, time_first),
        given(6, state, time_first),
        given(7, [ways, 3 * hidden]),
    ]
    shapes = ([length, *state], state, state, [2, *state])
    *results, _ = op.launch(network.run, operands, *((shape, x.dtype) for shape in shapes))
    if batch_first:
        results = [results[0].transpose(2, 0, 1, 3), *map(time_first, results[1:])]
    return [result.astype(op.input(0).dtype) for result in results]


@converts("DynamicQuantizeLSTM", domain=MICROSOFT)
def _dynamically_quantized_lstm(op: Operation) -> Results:
    """An LSTM on dequantized weights, whose input and state are rounded to 8 bits for its products.

    The weights are transposed, and have a scale for each direction or for each column.
    """

    def weights(position: int, scale_position: int) -> Tensor:
        levels = op.input(position)
        scale, zero = (
            x.reshape([levels.shape[0], 1, product(x.shape[1:])])
            for x in (op.input(scale_position), op.input(scale_position + 1))
        )
        return dequantized(levels, scale, zero).transpose(0, 2, 1)

    def until_the_end(index: Index, steps: te.Tensor, longest: te.Tensor) -> PrimExpr:
        return or_zero(int64(index[0]) < int64(longest(0)), steps(*index), "float32")

    x = op.input(0)
    if lengths := op.optional(4):  # Steps that no sequence reaches must not widen the range.
        x = op.compute(x.shape, until_the_end, x, lengths.reduce("max", [0]))
    x = dequantized(*op.call_for_all("DynamicQuantizeLinear", [x], 3))
    operands = [x, weights(1, 8), weights(2, 10), *op.optional_inputs[3:8]]
    return op.call_for_all("LSTM", operands, 3, **op.attributes, quantizes_state=1)


def _rounded_to_8_bits(state: Function, count: int) -> Function:
    """Does to one sequence's state what DynamicQuantizeLinear and its inverse do to a tensor.

    ONNX Runtime takes one range for as many sequences as it has given to a thread.
    """
    low, high = (Cell(te.const(0, "float32")) for _ in range(2))
    with loop(count) as k:
        low.value, high.value = te.min(low.value, state(k)), te.max(high.value, state(k))
    span = high.value - low.value
    scale = Cell(te.if_then_else(span > 0, quotient(span, 255), 1.0)).value
    lowest = Cell(te.nearbyint(low.value / scale)).value
    return lambda k: te.min(te.nearbyint(state(k) / scale), lowest + 255) * scale


class _Network:
    def __init__(self, op: Operation, hidden: Size) -> None:
        if not isinstance(hidden, int):
            op.refuse("has a symbolic hidden size. Fix it with --shape.")
        self.hidden = hidden
        self._op, self._dtype = op, wide_type(op.input(0).dtype)
        self._direction = op.choice("direction", "forward", ("forward", "reverse", "bidirectional"))
        self.ways = 2 if self._direction == "bidirectional" else 1
        self._per_way = len(_DEFAULT_ACTIVATIONS[op.op_type])
        self._names = op.attribute("activations", _DEFAULT_ACTIVATIONS[op.op_type] * self.ways)
        parameters = [list(op.attribute(f"activation_{name}", [])) for name in ("alpha", "beta")]
        self._functions = [self._function(name, parameters) for name in self._names]
        if len(self._functions) < self._per_way * self.ways:
            op.refuse("has too few activations for its directions. Export the model again.")

    def _function(self, name: str, parameters: list[list[float]]) -> Function:
        if name.lower() not in _ACTIVATIONS:
            self._op.refuse(f"has the activation {name}. Use one of {', '.join(_ACTIVATIONS)}.")
        function, defaults = _ACTIVATIONS[name.lower()]
        values = [left.pop(0) if left else d for left, d in zip(parameters, defaults, strict=False)]
        return lambda x: function(x, *values)

    def _activate(self, number: int, way: PrimExpr, x: PrimExpr, clipped: bool = True) -> PrimExpr:
        if clipped and (limit := self._op.number("clip", 0.0)):
            x = te.min(te.max(x, -limit), limit)
        x = Cell(x).value
        forward, backward = (
            self._functions[number + k * self._per_way] for k in (0, self.ways - 1)
        )
        return Cell(te.if_then_else(way < 1, forward(x), backward(x))).value

    def run(self, *arrays: GlobalArray) -> None:
        """`cells` holds an LSTM's cell state, and a GRU's state after the reset gate."""
        self._inflow, self._recurrence, self._biases, self._lengths = arrays[:4]
        first_state, first_cells, self._peepholes, sequence, last_state, self._cells, states = (
            arrays[4:]
        )
        self._states, length = states, sequence.shape[0]
        with threads_over(last_state.shape) as at:
            states[[0, *at]], self._cells[at] = first_state(*at), first_cells(*at)
        with loop(length) as step:
            if self._op.op_type == "GRU" and not self._op.attribute("linear_before_reset", 0):
                with self._units(step) as (at, time, is_running), when(is_running):
                    (reset,) = self._gates(step, at, time, [1])
                    self._cells[at] = self._activate(0, at[0], reset) * states(step % 2, *at)
            with self._units(step) as (at, time, is_running):
                state = Cell(states(step % 2, *at))
                with when(is_running):
                    advance = {"RNN": self._plain, "GRU": self._gru, "LSTM": self._lstm}[
                        self._op.op_type
                    ]
                    state.value = advance(step, at, time)
                states[[1 - step % 2, *at]] = state.value
                sequence[[time, *at]] = te.if_then_else(
                    is_running, state.value, te.const(0, self._dtype)
                )
        with threads_over(last_state.shape) as at:
            last_state[at] = states(int64(length) % 2, *at)

    @contextmanager
    def _units(self, step: PrimExpr) -> Iterator[tuple[list[PrimExpr], PrimExpr, PrimExpr]]:
        """A launch for each direction, sequence and unit, with the time that it is at."""
        with threads(product(self._cells.shape)) as thread:
            way, row, _ = at = unflattened(thread, self._cells.shape)
            given = int64(self._lengths(clamped(row, self._lengths.shape[0])))
            length = Cell(te.min(given, self._inflow.shape[0])).value
            backward = te.all(way + (self._direction == "reverse") > 0, step < length)
            yield at, Cell(te.if_then_else(backward, length - 1 - step, step)).value, step < length

    def _fed_back(
        self, at: list[PrimExpr], gates: Sequence[int], state: Function
    ) -> list[PrimExpr]:
        """The products of the recurrence's weights with `state`, and their biases."""
        way, width = at[0], self._inflow.shape[3]
        columns = [gate * self.hidden + at[2] for gate in gates]
        sums = [Cell(self._biases(way, width + column)) for column in columns]
        with loop(self.hidden) as k:
            for total, column in zip(sums, columns, strict=True):
                total.value = total.value + state(k) * self._recurrence(way, k, column)
        return [total.value for total in sums]

    def _fed_in(self, at: list[PrimExpr], time: PrimExpr, gate: int) -> PrimExpr:
        column = gate * self.hidden + at[2]
        return self._inflow(time, at[1], at[0], column) + self._biases(at[0], column)

    def _previous(self, step: PrimExpr, at: list[PrimExpr]) -> Function:
        return lambda k: self._states(step % 2, *at[:2], k)

    def _gates(
        self, step: PrimExpr, at: list[PrimExpr], time: PrimExpr, gates: Sequence[int]
    ) -> list[PrimExpr]:
        state = self._previous(step, at)
        if self._op.attribute("quantizes_state", 0):
            state = _rounded_to_8_bits(state, self.hidden)
        sums = self._fed_back(at, gates, state)
        return [
            total + self._fed_in(at, time, gate) for gate, total in zip(gates, sums, strict=True)
        ]

    def _plain(self, step: PrimExpr, at: list[PrimExpr], time: PrimExpr) -> PrimExpr:
        return self._activate(0, at[0], self._gates(step, at, time, [0])[0])

    def _gru(self, step: PrimExpr, at: list[PrimExpr], time: PrimExpr) -> PrimExpr:
        way, previous = at[0], self._previous(step, at)
        if self._op.attribute("linear_before_reset", 0):
            update, reset, echo = self._fed_back(at, range(3), previous)
            echo *= self._activate(0, way, reset + self._fed_in(at, time, 1))
        else:
            (update,) = self._fed_back(at, [0], previous)
            (echo,) = self._fed_back(at, [2], lambda k: self._cells(*at[:2], k))
        update = self._activate(0, way, update + self._fed_in(at, time, 0))
        candidate = self._activate(1, way, echo + self._fed_in(at, time, 2))
        return (1 - update) * candidate + update * previous(at[2])

    def _lstm(self, step: PrimExpr, at: list[PrimExpr], time: PrimExpr) -> PrimExpr:
        way, cell = at[0], Cell(self._cells(*at))
        *gates, candidate = self._gates(step, at, time, range(4))

        def opened(gate: int) -> PrimExpr:
            peephole = self._peepholes(way, gate * self.hidden + at[2])
            return self._activate(0, way, gates[gate] + peephole * cell.value)

        taken = opened(0)
        kept = 1 - taken if self._op.attribute("input_forget", 0) else opened(2)
        cell.value = kept * cell.value + taken * self._activate(1, way, candidate)
        self._cells[at] = cell.value
        return opened(1) * self._activate(2, way, cell.value, clipped=False)
