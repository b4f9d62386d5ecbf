"""The table of operator cases, and the little language that they are written in.

A case is a function of a `Net` that gives the outputs to compare with ONNX Runtime's. In a shape
such as "1 64 h=56 w=56", the sizes with a name are symbolic in the symbolic variants, and shrink
when OPERATOR_SIZES is "small", for an emulator or a race detector.
"""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

SMALL = os.environ.get("OPERATOR_SIZES") == "small"


class Variant(NamedTuple):
    half: bool
    symbolic: bool

    def __str__(self):
        return f"{'fp16' if self.half else 'fp32'}-{'symbolic' if self.symbolic else 'fixed'}"


@dataclass(frozen=True)
class Case:
    build: Callable
    opset: int = 17
    half: bool = True  # Whether it has variants in half precision.
    tolerance: float = 2e-5  # In float32, as a part of each value and of the typical value.
    steps: int = 0  # By how much one integer in a thousand may differ.
    relay_refuses: str | None = None  # The operator that Relay's refusal must name.

    @property
    def family(self):
        return self.build.__module__.rpartition(".")[2]

    @property
    def name(self):
        return f"{self.family}.{self.build.__name__}"


CASES: list[Case] = []


def case(build=None, **options):
    if build is None:
        return lambda function: case(function, **options)
    CASES.append(Case(build, **options))
    return build


class Net:
    """One case as a graph. `net.Relu(x)` adds a node; arrays and lists become its constants.

    With `as_reference`, half precision values are stored in float32. `second` gives the named sizes
    other values.
    """

    def __init__(self, case, variant, *, as_reference=False, second=False):
        self.nodes, self.inputs, self.constants, self.feeds = [], [], [], {}
        self._prefix, self._variant, self._second = case.build.__name__, variant, second
        self.is_reference = as_reference
        self._rounding = np.float16 if variant.half else np.float32
        self.dtype = np.dtype(np.float32 if as_reference else self._rounding)
        self.type = helper.np_dtype_to_tensor_dtype(self.dtype)
        seed = zlib.crc32(case.name.encode())
        self.random, self._weights = (
            np.random.default_rng([seed, second]),
            np.random.default_rng(seed),
        )
        results = case.build(self)
        self.outputs = [results] if isinstance(results, str) else list(results)

    def size(self, word):
        name, _, digits = word.rpartition("=")
        size = int(digits)
        if name and SMALL and size > 8:
            size = 8 + size.bit_length()
        return size * 3 // 4 + 2 if name and self._second else size

    def floats(self, values):
        return np.asarray(values, self._rounding).astype(self.dtype)

    def weights(self, *shape, spread=1.0, mean=0.0):
        return self.floats(self._weights.normal(mean, spread, shape))

    def integer_weights(self, *shape, dtype):
        return self._weights.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True
        )

    def input(self, shape, make, name=None):
        """`make` gives the array for the sizes of `shape`."""
        words = shape.split()
        array = np.asarray(make([self.size(word) for word in words]))
        declared = [
            f"{self._prefix}_{word.partition('=')[0]}"
            if "=" in word and self._variant.symbolic
            else size
            for word, size in zip(words, array.shape, strict=True)
        ]
        name = name or f"{self._prefix}_input{len(self.inputs)}"
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, declared))
        self.feeds[name] = array
        return name

    def given(self, array):
        """An input with these values."""
        return self.input(" ".join(map(str, np.shape(array))), lambda _: array)

    def normal(self, shape, spread=1.0, mean=0.0, name=None):
        return self.input(shape, lambda s: self.floats(self.random.normal(mean, spread, s)), name)

    def uniform(self, shape, low, high):
        return self.input(shape, lambda s: self.floats(self.random.uniform(low, high, s)))

    def integers(self, shape, low, high, dtype=np.int64):
        return self.input(shape, lambda s: self.random.integers(low, high, s, dtype))

    def ties(self, shape, levels=9):
        """Few different values, many times each."""
        return self.input(
            shape, lambda s: self.floats(self.random.integers(levels, size=s) - levels // 2)
        )

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.constants.append(
            numpy_helper.from_array(
                np.asarray(operand), f"{self._prefix}_constant{len(self.constants)}"
            )
        )
        return self.constants[-1].name

    def __getattr__(self, op_type):
        def add_node(*operands, outputs=1, **attributes):
            name = f"{self._prefix}_node{len(self.nodes)}"
            results = [f"{name}_{index}" for index in range(outputs)]
            inputs = list(map(self._name, operands))
            self.nodes.append(helper.make_node(op_type, inputs, results, name, **attributes))
            return results if outputs > 1 else results[0]

        return add_node
