"""The real MIOpen runs on the simulator, called directly."""

import numpy as np
import pytest

from support.processes import cold_miopen, last_json, run_python

CALL_MIOPEN = """
import ctypes, json
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
import numpy as np
from support import hip_calls as hip
from tvm_miopen_fix import sim

class Performance(ctypes.Structure):
    _fields_ = [("algorithm", c_int), ("time", c_float), ("memory", c_size_t)]

miopen = ctypes.CDLL("libMIOpen.so.1")

def call(function, *arguments):
    assert getattr(miopen, function)(*arguments) == 0, function

def create(function):
    handle = c_void_p()
    call(function, byref(handle))
    return handle

def tensor(array):
    descriptor = create("miopenCreateTensorDescriptor")
    call("miopenSet4dTensorDescriptor", descriptor, 1, *array.shape)
    return descriptor, hip.upload(array)
"""

SOFTMAX_INTO_NANS = """
data, output = (tensor(np.full((1, 4, 1, 1), value, "float32")) for value in (1, np.nan))
call(
    "miopenSoftmaxForward_V2", create("miopenCreate"),
    byref(c_float(1)), *data, byref(c_float(0)), *output, 1, 1,
)
print(json.dumps(hip.download(output[1], 4).tolist()))
"""

# A kernel that fails to compile only drops its solver, so each algorithm is asked for by name.
RUN_EVERY_ALGORITHM = """
rng = np.random.default_rng(0)
data, weights = rng.random((2, 3, 8, 8), "float32"), rng.random((4, 3, 3, 3), "float32")
windows = np.lib.stride_tricks.sliding_window_view(data, (3, 3), axis=(2, 3))
expected = np.einsum("nchwij,kcij->nkhw", windows, weights)
handle, convolution = create("miopenCreate"), create("miopenCreateConvolutionDescriptor")
call("miopenInitConvolutionDescriptor", convolution, 0, 0, 0, 1, 1, 1, 1)
inputs = (*tensor(data), *tensor(weights), convolution)
blank = np.zeros(expected.shape, "float32")
workspace = (hip.allocate(1 << 16), c_size_t(1 << 16))
found, count = (Performance * 8)(), c_int()
call(
    "miopenFindConvolutionForwardAlgorithm",
    handle, *inputs, *tensor(blank), 8, byref(count), found, *workspace, False,
)

def convolve(algorithm):
    output = tensor(blank)
    call(
        "miopenConvolutionForward", handle,
        byref(c_float(1)), *inputs, algorithm, byref(c_float(0)), *output, *workspace,
    )
    return float(abs(hip.download(output[1], expected.shape) - expected).max())

results = []
for result in found[: count.value]:
    gemms = sim.counters()["gemms"]
    error = convolve(result.algorithm)
    used_rocblas = sim.counters()["gemms"] > gemms
    results.append(
        {"algorithm": result.algorithm, "time": result.time, "error": error, "blas": used_rocblas}
    )
    results[-1]["spoiled_by"] = []
    for name in ("direct", "direct-tail", "gemm"):
        with sim.fault(name):
            if convolve(result.algorithm) > 0.1:
                results[-1]["spoiled_by"].append(name)
print(json.dumps({"results": results, "compiles": sim.counters()["compiles"]}))
"""
GEMM, DIRECT = 0, 1


@pytest.fixture(scope="module")
def cold_runs(tmp_path_factory):
    source = CALL_MIOPEN + RUN_EVERY_ALGORITHM
    return [
        last_json(run_python(source, env=cold_miopen(tmp_path_factory.mktemp("cold"))))
        for _ in range(2)
    ]


def test_gemm_and_direct_both_run_and_are_right(cold_runs):
    results = cold_runs[0]["results"]
    assert [(one["algorithm"], one["blas"]) for one in results] == [(GEMM, True), (DIRECT, False)]
    assert all(one["error"] < 1e-5 for one in results)


def test_a_fault_spoils_only_its_solver(cold_runs):
    spoiled_by = [one["spoiled_by"] for one in cold_runs[0]["results"]]
    assert spoiled_by == [["gemm"], ["direct", "direct-tail"]]


@pytest.mark.parametrize(("options", "expected"), [([], 0.25), (["--fault=softmax-beta"], np.nan)])
def test_a_faulty_softmax_keeps_the_nans_of_its_output(options, expected):
    result = run_python(CALL_MIOPEN + SOFTMAX_INTO_NANS, sim_options=options)
    np.testing.assert_array_equal(last_json(result), [expected] * 4)


def test_find_is_repeatable(cold_runs):
    assert cold_runs[0] == cold_runs[1]


def test_miopens_compiles_are_counted(cold_runs):
    assert cold_runs[0]["compiles"] >= 2
