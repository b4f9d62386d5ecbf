"""Proves the product on the GPU present. Runs in a process of its own."""

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...compiler.building import compile_onnx
from ...control import stats
from ...offload.convolution import CONV_FUNCTION
from ...rocm.libraries import native_rocm
from ...support.arrays import Array
from ...tvm_compat.errors import summarise
from ...tvm_compat.releases import installed_generation, require_onnx
from ...tvm_compat.tensors import to_device, to_numpy
from ...tvm_compat.types import Device
from ..array_files import write_outputs
from . import reductions
from .convolutions import VARIANTS, Variant
from .findings import REPORT_IT, Finding, send_to_parent

if TYPE_CHECKING:
    import onnx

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

    for variant in VARIANTS:
        yield _attempt(variant.name, functools.partial(_convolve, variant, tvm.rocm(0)))
    for index in range(1, 64):
        if not tvm.rocm(index).exist:
            break
        if native_rocm().missing_rocblas_kernels(index):  # The report has a note on it.
            continue
        yield _attempt(
            f"3x3 on GPU {index}", functools.partial(_convolve, VARIANTS[0], tvm.rocm(index))
        )
    if failed := stats()["checks_failed"]:
        detail = f"MIOpen's first choice gave wrong results {failed} time(s), and was passed over"
        yield Finding("note", "Solvers", detail, "Leave check_solvers on, or try a newer ROCm.")
    yield _attempt("export and reload", _export_and_reload)
    yield from _check_reductions()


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


def _convolve(variant: Variant, device: Device) -> str:
    """Twice, with other data: the first call searches, and the second runs the plan."""
    import tvm

    convolution = variant.convolution()
    random = np.random.default_rng(0)
    for _ in range(2):
        data, weights = (random.integers(-2, 3, shape) for shape in (variant.data, variant.weights))
        arrays = [data, weights, variant.reference(data, weights)]
        if variant.channels_last:
            arrays = [np.moveaxis(array, 1, -1) for array in arrays]
        data, weights, expected = arrays
        x, w = (to_device(a.astype(variant.dtype, "C"), device) for a in (data, weights))
        y = to_device(np.full(expected.shape, 99, convolution.out_dtype), device)
        tvm.get_global_func(CONV_FUNCTION)(x, w, y, *convolution.packed_arguments())
        verdict = compare(to_numpy(y), expected, _TOLERANCE[variant.dtype])
    return verdict


def _export_and_reload() -> str:
    random = np.random.default_rng(0)
    shapes = {"w": (8, 8, 3, 3), "bias": (8,), "dense": (8, 10)}
    weights = {name: random.normal(0, 0.2, size).astype("float32") for name, size in shapes.items()}
    model = _model(_NETWORK, weights)
    from onnx.reference import ReferenceEvaluator

    inputs = {"x": random.standard_normal((2, 8, 9, 10), "float32")}
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    actual = _run_in_new_process(model, inputs, convolutions=2)["y"]
    return compare(actual, np.asarray(expected), _TOLERANCE["float32"])


def _check_reductions() -> Iterator[Finding]:
    inputs = reductions.seeded_inputs()
    outputs: dict[str, Array] = {}

    def run() -> str:
        model = _model(reductions.MODEL, reductions.CONSTANTS)
        outputs.update(_run_in_new_process(model, inputs, convolutions=0))
        return "compiled and run"

    def judge(reduction: reductions.Reduction) -> str:
        x = inputs[reduction.input]
        expected = reduction.reference(x.astype("float64"))
        return compare(outputs[reduction.output], expected, _TOLERANCE[x.dtype.name])

    outcome = _attempt("reductions", run)
    if outcome.status != "ok":
        yield outcome
        return
    for reduction in reductions.REDUCTIONS:
        yield _attempt(reduction.topic, functools.partial(judge, reduction))


def _model(text: str, constants: dict[str, Array]) -> "onnx.ModelProto":
    require_onnx()
    import onnx.parser

    model = onnx.parser.parse_model(text)
    for name, values in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def _run_in_new_process(
    model: "onnx.ModelProto", inputs: dict[str, Array], convolutions: int
) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as folder:
        library, given, results = (Path(folder, name) for name in ("m.so", "in.npz", "out.npz"))
        if compile_onnx(model, library).manifest.convolutions != convolutions:
            raise ValueError("the compiler left a convolution to TVM")
        write_outputs(given, inputs)
        command = [sys.executable, "-m", "tvm_miopen_fix", "run", str(library)]
        command += ["--inputs", str(given), "--outputs", str(results)]
        reloaded = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if reloaded.returncode != 0:
            raise ValueError(f"the new process ended with {reloaded.returncode}: {reloaded.stderr}")
        with np.load(results) as outputs:
            return dict(outputs)


if __name__ == "__main__":
    send_to_parent(check())
