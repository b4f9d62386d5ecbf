"""Proves the product on the GPU present. Runs in a process of its own."""

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ..convolution import CONV_FUNCTION
from ..deploy.executor import installed_runtime
from ..errors import summarise
from ..generation import installed_generation, require_onnx
from ..interface import Array
from .findings import REPORT_IT, Finding, send_to_parent
from .forms import FORMS, Form

# Of the largest result. The inputs are small integers, so only Winograd and FFT round at all.
_TOLERANCE = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 2e-2, "int8": 0.0}

# It needs MIOpen, rocBLAS and kernels of TVM, among them a reduction across lanes.
_NETWORK = """<ir_version: 8, opset_import: ["" : 13]>
self_test (float[2, 8, 9, 10] x) => (float[2, 10] y) {
    first = Conv<pads = [1, 0, 2, 1], strides = [2, 2]>(x, w, bias)
    active = Relu(first)
    second = ConvTranspose(active, w)
    pooled = GlobalAveragePool(second)
    flat = Flatten(pooled)
    logits = MatMul(flat, dense)
    y = Softmax(logits)
}"""


def check() -> Iterator[Finding]:
    installed_generation()
    import tvm

    for form in FORMS:
        yield _attempt(form.name, functools.partial(_convolve, form, tvm.rocm(0)))
    for index in range(1, 64):
        if not tvm.rocm(index).exist:
            break
        yield _attempt(
            f"3x3 on GPU {index}", functools.partial(_convolve, FORMS[0], tvm.rocm(index))
        )
    yield _attempt("export and reload", _export_and_reload)


def _attempt(topic: str, test: Callable[[], str]) -> Finding:
    start = time.perf_counter()
    try:
        detail = test()
    except Exception as error:  # TVM raises errors of any type.
        return Finding("FAIL", topic, summarise(error), REPORT_IT)
    return Finding("ok", topic, f"{detail}, {time.perf_counter() - start:.1f} s")


def compare(actual: Array, expected: Array, tolerance: float) -> str:
    error = np.abs(actual.astype("float64") - expected).max() / np.abs(expected).max()
    if not error <= tolerance:  # Also for NaN.
        raise ValueError(f"wrong result: error {error:.2g}, where {tolerance:.2g} is allowed")
    return f"error {error:.2g}"


def _convolve(form: Form, device: Any) -> str:
    """Twice, with other data: the first call searches, and the second runs the plan."""
    import tvm

    runtime = installed_runtime()
    convolution = form.convolution()
    random = np.random.default_rng(0)
    for _ in range(2):
        data, weights = (random.integers(-2, 3, shape) for shape in (form.data, form.weights))
        arrays = [data, weights, form.reference(data, weights)]
        if form.channels_last:
            arrays = [np.moveaxis(array, 1, -1) for array in arrays]
        data, weights, expected = arrays
        x, w = (runtime.to_device(a.astype(form.dtype, "C"), device) for a in (data, weights))
        y = runtime.to_device(np.full(expected.shape, 99, convolution.out_dtype), device)
        tvm.get_global_func(CONV_FUNCTION)(x, w, y, *convolution.packed_arguments())
        verdict = compare(runtime.to_numpy(y), expected, _TOLERANCE[form.dtype])
    return verdict


def _export_and_reload() -> str:
    require_onnx()
    import onnx.parser
    from onnx.reference import ReferenceEvaluator

    from ..compiler import build_library

    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(_NETWORK)
    for name, shape in {"w": (8, 8, 3, 3), "bias": (8,), "dense": (8, 10)}.items():
        values = random.normal(0, 0.2, shape).astype("float32")
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    x = random.standard_normal((2, 8, 9, 10), "float32")
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    with tempfile.TemporaryDirectory() as folder:
        library, inputs, outputs = (Path(folder, name) for name in ("m.so", "x.npy", "y.npz"))
        if build_library(model, library).manifest.convolutions != 2:
            raise ValueError("the compiler left a convolution to TVM")
        np.save(inputs, x)
        command = [sys.executable, "-m", "tvm_miopen_fix", "run", str(library)]
        command += ["--inputs", str(inputs), "--outputs", str(outputs)]
        reloaded = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if reloaded.returncode != 0:
            raise ValueError(f"the new process ended with {reloaded.returncode}: {reloaded.stderr}")
        with np.load(outputs) as results:
            return compare(results["y"], np.asarray(expected), _TOLERANCE["float32"])


if __name__ == "__main__":
    send_to_parent(check())
