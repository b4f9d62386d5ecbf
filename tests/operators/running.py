"""Compiles cases side by side in one model, runs them, and compares them with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library

from .table import Net

HALF_TOLERANCE = 3e-3


def model_of(nets, opset):
    graph = helper.make_graph(
        [node for net in nets for node in net.nodes],
        "cases",
        [value for net in nets for value in net.inputs],
        [onnx.ValueInfoProto(name=name) for net in nets for name in net.outputs],
        [constant for net in nets for constant in net.constants],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run_with_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def rounds(variant):
    """A library with symbolic sizes runs at two of them."""
    return (False, True) if variant.symbolic else (False,)


def expected(case, variant):
    """Half precision is compared with float32 on the same values."""
    nets = [Net(case, variant, as_reference=True, second=second) for second in rounds(variant)]
    model = model_of(nets[:1], case.opset)
    return [array for net in nets for array in run_with_onnx_runtime(model, net.feeds)]


def compile_and_run(cases, variant, library):
    """The outputs of each case, one round after the other."""
    nets = [[Net(case, variant, second=second) for case in cases] for second in rounds(variant)]
    model = model_of(nets[0], cases[0].opset)
    inferred = onnx.shape_inference.infer_shapes(model).graph.output
    for value, found in zip(model.graph.output, inferred, strict=True):
        # Relay's release of onnx does not know the newest operators.
        value.type.tensor_type.elem_type = found.type.tensor_type.elem_type or nets[0][0].type
    build_library(model, library)
    loaded, results = Session(library), {case: [] for case in cases}
    for round_ in nets:
        outputs = loaded.run({name: array for net in round_ for name, array in net.feeds.items()})
        for case, net in zip(cases, round_, strict=True):
            results[case] += [outputs[name] for name in net.outputs]
    library.unlink()
    return results


def assert_same(actual, wanted, case, variant):
    assert actual.shape == wanted.shape
    if wanted.dtype.kind != "f":
        assert actual.dtype == wanted.dtype
        if case.steps:
            assert np.abs(actual.astype(int) - wanted).max() <= case.steps
            assert np.mean(actual != wanted) <= 1e-3
        else:
            np.testing.assert_array_equal(actual, wanted)
        return
    assert actual.dtype == wanted.dtype or (variant.half and actual.dtype == np.float16)
    tolerance = max(case.tolerance, HALF_TOLERANCE * variant.half)
    finite = np.abs(wanted[np.isfinite(wanted)])
    typical = finite.mean() if finite.size else 0
    np.testing.assert_allclose(actual.astype(wanted.dtype), wanted, tolerance, tolerance * typical)
