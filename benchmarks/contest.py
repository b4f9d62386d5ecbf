"""Times contenders against each other in one process. Importing this does not apply the fix."""

import ctypes
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tvm

FOLDER = Path(__file__).parents[1] / "build/bench"
_ROUNDS = 101
_BATCH_MICROSECONDS = 5000

ctypes.CDLL(str(FOLDER / "libtiming.so"))
_time_calls = tvm.get_global_func("bench.time_calls")
_bind = tvm.get_global_func("bench.bind")
sequence = tvm.get_global_func("bench.sequence")


def race(**contenders):
    """Median CPU microseconds per call of each packed function. They take turns."""
    counts = {}
    for name, call in contenders.items():
        once = min(_time_calls(1, call) for _ in range(5))
        counts[name] = max(1, int(_BATCH_MICROSECONDS / once))
    rounds = [
        {name: _time_calls(counts[name], call) for name, call in contenders.items()}
        for _ in range(_ROUNDS)
    ]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


class Layer(NamedTuple):
    """A square, float32, NCHW convolution."""

    x: tuple
    w: tuple
    pad: int = 0
    stride: int = 1
    dilation: int = 1

    def tensors(self):
        sizes = [
            (size + 2 * self.pad - (width - 1) * self.dilation - 1) // self.stride + 1
            for size, width in zip(self.x[2:], self.w[2:], strict=True)
        ]
        shapes = (self.x, self.w, (self.x[0], self.w[0], *sizes))
        return [tvm.nd.empty(shape, "float32", tvm.rocm()) for shape in shapes]

    def through_tvm(self):
        """The call that TVM's compiler would emit, to the runtime that is registered now."""
        leading = (0, 1, self.pad, self.pad, self.stride, self.stride, self.dilation, self.dilation)
        y_shape = np.zeros(4, "int32")
        setup = tvm.get_global_func("tvm.contrib.miopen.conv2d.setup")
        algorithm = setup(*leading, *self.x, *self.w, 1, ctypes.c_void_p(y_shape.ctypes.data))
        forward = tvm.get_global_func("tvm.contrib.miopen.conv2d.forward")
        return _bind(forward, *leading, algorithm, *self.tensors())

    def bare(self):
        prepare = tvm.get_global_func("bench.bare_convolution")
        return prepare(self.pad, self.stride, self.dilation, *self.tensors())
