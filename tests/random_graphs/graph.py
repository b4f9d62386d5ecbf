"""A random graph that knows its own results: ONNX Runtime computes each node as it is drawn.

Every value also has a few shaken copies, which carry the rounding errors of the nodes before it.
Their spread is its tolerance.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from operators.running import run_with_onnx_runtime

OPSET = 21
LARGEST_TENSOR = 20_000
LARGEST_NUMBER = 1e4  # Far from where float16 overflows, which depends on what is fused.
SHAKEN_COPIES = 3
ROUNDING = {"float16": 1e-3, "float32": 1e-6}


class DoesNotFitError(Exception):
    """The node that was drawn is not valid here, or has no one right result."""


def need(condition):
    if not condition:
        raise DoesNotFitError


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype
    runs: list  # For each run, the array and its shaken copies. Half precision is in float32.
    is_exact: bool = True

    @property
    def shapes(self):
        return [copies[0].shape for copies in self.runs]

    @property
    def rank(self):
        return len(self.shapes[0])

    @property
    def is_float(self):
        return self.dtype.kind == "f"

    def smallest(self, axis):
        return min(shape[axis] for shape in self.shapes)

    def fixed(self, axis):
        """The size of an axis, which must be the same in all runs."""
        need(len({shape[axis] for shape in self.shapes}) == 1)
        return self.shapes[0][axis]

    def has(self, test):
        return any(test(copies[0]).any() for copies in self.runs)

    def check(self, run, actual):
        wanted, *shaken = self.runs[run]
        assert (actual.dtype, actual.shape) == (self.dtype, wanted.shape), self.name
        if self.is_exact:
            np.testing.assert_array_equal(actual, wanted, self.name)
        else:
            own = ROUNDING[self.dtype.name] * _size(wanted)  # Shakes can cancel in a few values.
            allowed = 4 * _spread(wanted, shaken) + own
            np.testing.assert_allclose(actual, wanted, 0, allowed, True, self.name)


def _spread(array, shaken):
    finite = np.isfinite(array)
    return max(np.abs(copy[finite] - array[finite]).max(initial=1e-30) for copy in shaken)


def _size(array):
    return float(np.abs(array[np.isfinite(array)].astype(float)).max(initial=0))


def _stored(dtype):
    return np.dtype("float32" if dtype == "float16" else dtype)


def _declared(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def model_of(nodes, inputs, outputs, constants=()):
    graph = helper.make_graph(nodes, "random", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


class Graph:
    """Has two runs. With `symbolic`, they may differ in their sizes."""

    def __init__(self, seed, symbolic):
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.symbolic = self.coin(0.4) and symbolic
        self.special_share = self.choice([0, 0.02, 0.2])  # Of NaN and infinity in the inputs.
        self.nodes, self.inputs, self.constants, self.results = [], [], [], []
        self._names = (f"graph{seed}_{number}" for number in range(1 << 30))

    def choice(self, options):
        return options[self.random.integers(len(options))]

    def coin(self, odds=0.5):
        return bool(self.random.random() < odds)

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, shape, dtype, special_share=0):
        """Floats are quarters, so that they have ties, and sums without rounding."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < 0.5)
        if dtype.kind != "f":  # Bytes fill their range, so that they wrap.
            limit = np.iinfo(dtype if dtype.itemsize == 1 else "int8")
            return np.asarray(self.random.integers(limit.min, limit.max + 1, shape), dtype)
        plain = self.random.integers(-10, 11, shape) / 4
        special = self.random.choice([np.nan, np.inf, -np.inf], shape)
        return np.where(self.random.random(shape) < special_share, special, plain).astype(dtype)

    def input(self, shapes, dtype):
        need(max(map(math.prod, shapes)) <= LARGEST_TENSOR)
        return self.given([self.numbers(shape, dtype, self.special_share) for shape in shapes])

    def given(self, arrays):
        self.inputs.append(self._source(arrays))
        return self.inputs[-1]

    def constant(self, array):
        self.constants.append(self._source([np.asarray(array)] * 2))
        return self.constants[-1]

    def _source(self, arrays):
        runs = [[array.astype(_stored(array.dtype))] * (1 + SHAKEN_COPIES) for array in arrays]
        return Value(next(self._names), arrays[0].dtype, runs)

    def node(self, op_type, *operands, rounds=False, dtype=None, outputs=1, **attributes):
        """Adds a node and gives one of its results. `rounds` if it is inexact for quarters."""
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        present = list(dict.fromkeys(filter(None, operands)))
        names = [next(self._names) for _ in range(outputs)]
        reads = [x.name if x else "" for x in operands]
        node = helper.make_node(op_type, reads, names, f"{names[0]}_node", **attributes)
        computed = self._computed(node, present)
        floats = [x.dtype for x in present if x.is_float]
        is_exact = not rounds and all(x.is_exact for x in present)
        results = []
        for position, name in enumerate(names):
            runs = [[arrays[position] for arrays in copies] for copies in computed]
            kind = runs[0][0].dtype
            kind = np.dtype(dtype or (floats[0] if kind.kind == "f" else kind))
            results.append(self._result(Value(name, kind, runs, is_exact), present))
        self.nodes.append(node)
        self.results += results
        return self.choice(results)

    def _computed(self, node, operands):
        inputs = [_declared(x.name, _stored(x.dtype)) for x in operands]
        model = model_of([node], inputs, [onnx.ValueInfoProto(name=name) for name in node.output])
        copies = range(1 if all(x.is_exact for x in operands) else 1 + SHAKEN_COPIES)
        try:
            runs = [
                [
                    run_with_onnx_runtime(model, {x.name: x.runs[run][k] for x in operands})
                    for k in copies
                ]
                for run in range(2)
            ]
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise DoesNotFitError from error
        return [(run * (1 + SHAKEN_COPIES))[: 1 + SHAKEN_COPIES] for run in runs]

    def _result(self, value, operands):
        need(value.rank <= 6)
        for array, *_ in value.runs:
            need(0 < array.size <= LARGEST_TENSOR and _size(array) < LARGEST_NUMBER)
        if not value.is_float:
            need(value.is_exact)
            return value
        # Even float16 holds these, and the sums that lead to them.
        value.is_exact &= not value.has(
            lambda a: np.isfinite(a) & ((abs(a) > 16) | (np.nan_to_num(a) % 2**-4 != 0))
        )
        if not value.is_exact:
            for run, (array, *shaken) in enumerate(value.runs):
                sizes = [_size(array), *(_size(x.runs[run][0]) for x in operands if x.is_float), 1]
                shaken = [
                    self._shaken(copy, ROUNDING[value.dtype.name] * max(sizes)) for copy in shaken
                ]
                # The node must not magnify the errors, as near a pole.
                need(
                    all(np.array_equal(_specials(copy), _specials(array), True) for copy in shaken)
                )
                need(_spread(array, shaken) < 100 * ROUNDING[value.dtype.name] * max(sizes))
                value.runs[run][1:] = shaken
        return value

    def _shaken(self, array, error):
        return np.asarray(array + error * self.random.choice([-1, 1], array.shape), array.dtype)

    def attempt(self, draw, *arguments):
        """Gives what `draw` makes, or None and leaves no trace of it."""
        lists = (self.nodes, self.inputs, self.constants, self.results)
        lengths = list(map(len, lists))
        try:
            return draw(self, *arguments)
        except DoesNotFitError:
            for entries, length in zip(lists, lengths, strict=True):
                del entries[length:]
            return None

    @property
    def outputs(self):
        read = {name for node in self.nodes for name in node.input}
        return [value for value in self.results if value.name not in read]


def _specials(array):
    return np.where(np.isfinite(array), 0, array)


def as_model(graphs):
    """The graphs side by side, which is quicker to compile than each alone."""

    def declared(graph, x):
        sizes = zip(*x.shapes, strict=True)
        shape = [a if a == b else f"size{graph.seed}_{a}_{b}" for a, b in sizes]
        return _declared(x.name, x.dtype, shape)

    return model_of(
        [node for graph in graphs for node in graph.nodes],
        [declared(graph, x) for graph in graphs for x in graph.inputs],
        [_declared(y.name, y.dtype, [None] * y.rank) for graph in graphs for y in graph.outputs],
        [
            numpy_helper.from_array(x.runs[0][0].astype(x.dtype), x.name)
            for graph in graphs
            for x in graph.constants
        ],
    )


def feeds(graphs, run):
    return {x.name: x.runs[run][0].astype(x.dtype) for graph in graphs for x in graph.inputs}
