"""Calls the core's operators on NumPy data, with no TVM in between."""

import ctypes
import functools
import os
from ctypes import POINTER, byref, c_bool, c_int, c_int64, c_size_t, c_uint8, c_uint16, c_void_p

import ml_dtypes  # noqa: F401 (gives NumPy bfloat16)
import numpy as np

from support.forms import reference
from tvm_miopen_fix.offload.convolution import Axis

LIBRARY_VARIABLE = "CORE_TEST_OPERATORS"
_ROCM = 10
_TYPE_CODES = {"int": 0, "float": 2, "bfloat": 4}
_TOLERANCE = {"float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2, "int8": 0}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int),
        ("device_id", c_int),
        ("ndim", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class ConvParams(ctypes.Structure):
    _fields_ = (
        ("transposed", c_bool),
        ("channels_last", c_bool),
        ("groups", c_int64),
        ("spatial_rank", c_int),
        ("axes", c_int64 * 4 * 3),
    )


def hip():
    from support import hip_calls  # Not at import: some tests run with no ROCm.

    return hip_calls


@functools.cache
def _operator(name):
    function = getattr(ctypes.CDLL(os.environ[LIBRARY_VARIABLE]), name)
    function.restype = ctypes.c_char_p
    return function


def call_operator(name, *arguments):
    if error := _operator(name)(*arguments):
        kind, message = error.decode().split(": ", 1)
        raise {"ValueError": ValueError, "RuntimeError": RuntimeError}[kind](message)


class Tensor:
    """`address` stands in for memory of its own, for calls that must not touch the tensor."""

    def __init__(self, shape, dtype="float32", *, address=None):
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.size = int(np.prod(shape))
        address = address or hip().allocate(self.size * self.dtype.itemsize)
        code = _TYPE_CODES[self.dtype.name.rstrip("0123456789")]
        sizes = (c_int64 * len(shape))(*shape)
        self.dl = DLTensor(address, _ROCM, 0, len(shape), code, 8 * self.dtype.itemsize, 1, sizes)

    @classmethod
    def of(cls, array):
        tensor = cls(array.shape, array.dtype)
        array = np.ascontiguousarray(array)
        source, target = c_void_p(array.ctypes.data), c_void_p(tensor.dl.data)
        hip().call("hipMemcpy", target, source, c_size_t(array.nbytes), hip().TO_DEVICE)
        return tensor

    def numpy(self):
        hip().call("hipDeviceSynchronize")
        return hip().download(c_void_p(self.dl.data), self.size, self.dtype).reshape(self.shape)


def conv_params(axes, groups=1, transposed=False, channels_last=False):
    params = ConvParams(transposed, channels_last, groups, len(axes))
    for fields, axis in zip(params.axes, axes, strict=False):
        fields[:] = (axis.stride, axis.pad_before, axis.dilation, axis.output_padding)
    return params


def conv_forward(params, x, w, y, stream=None):
    call_operator("conv_forward", byref(params), byref(x.dl), byref(w.dl), byref(y.dl), stream)


def softmax_forward(x, y, axis, log=False, stream=None):
    call_operator("softmax_forward", log, axis, byref(x.dl), byref(y.dl), stream)


class Conv:
    """A convolution on seeded data. Shapes are channels-first whatever the layout."""

    def __init__(
        self,
        x=(1, 2, 6, 6),
        w=(3, 2, 3, 3),
        *,
        stride=1,
        padding=0,
        dilation=1,
        output_padding=0,
        groups=1,
        transposed=False,
        channels_last=False,
        dtype="float32",
    ):
        random = np.random.default_rng(0)
        scale = 20 if dtype == "int8" else 1
        x, w = ((scale * random.standard_normal(shape)).astype(dtype) for shape in (x, w))
        axes = [Axis(stride, padding, padding, dilation, output_padding)] * (x.ndim - 2)
        convolve = reference.convolve_transposed if transposed else reference.convolve
        y = convolve(x.astype("float64"), w.astype("float64"), axes, groups)
        if channels_last:
            x, w, y = (np.moveaxis(array, 1, -1) for array in (x, w, y))
        self.params = conv_params(axes, groups, transposed, channels_last)
        self.x, self.w = Tensor.of(x), Tensor.of(w)
        self.y = Tensor(y.shape, "int32" if dtype == "int8" else dtype)
        self.expected, self.tolerance = y, _TOLERANCE[dtype]

    def run(self, stream=None):
        conv_forward(self.params, self.x, self.w, self.y, stream)
        return self

    def check(self):
        """Compares the output, and spoils it so that the next check needs another run."""
        tolerance = self.tolerance * np.abs(self.expected).max()
        np.testing.assert_allclose(self.y.numpy().astype("float64"), self.expected, 0, tolerance)
        size = c_size_t(self.y.size * self.y.dtype.itemsize)
        hip().call("hipMemset", c_void_p(self.y.dl.data), 0xFF, size)
        hip().call("hipDeviceSynchronize")
        return self
