"""Runs ONNX's own node tests, many in one model, and gives a verdict on each."""

import importlib
import itertools
import pkgutil
import warnings
from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as generators

from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.errors import ModelError, SetupError
from tvm_miopen_fix.frontend.importer import import_model

from .running import run_with_onnx_runtime

_BATCH = 30
_CONTRADICTED = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # Later releases of onnx have corrected these.
    "maxunpool_export_with_output_shape",
    *(f"qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)),
    "resize_downsample_scales_cubic_align_corners",
    "resize_downsample_scales_linear_align_corners",
}
# The inputs that hold shapes, axes or options, by their names in ONNX's schemas.
_SHAPE_LIKE = {
    *("axes", "axis", "block_shape", "delta", "depth", "dft_length", "ends", "frame_length"),
    *(
        "frame_step",
        "image_shape",
        "K",
        "limit",
        "lower_edge_hertz",
        "num_mel_bins",
        "output_shape",
    ),
    *(
        "pads",
        "ratio",
        "repeats",
        "roi",
        "sample_rate",
        "scales",
        "shape",
        "size",
        "sizes",
        "split",
    ),
    *("start", "starts", "steps", "training_mode", "upper_edge_hertz"),
}
_ORDINARY_TYPES = {
    getattr(onnx.TensorProto, name)
    for name in (
        *("BOOL", "BFLOAT16", "FLOAT16", "FLOAT", "DOUBLE", "INT8", "INT16", "INT32", "INT64"),
        *("UINT8", "UINT16", "UINT32", "UINT64"),
    )
}


class NodeCase(NamedTuple):
    name: str
    operator: str
    model: onnx.ModelProto
    feeds: dict
    expected: list

    @property
    def has_ordinary_types(self):
        ends = (*self.model.graph.input, *self.model.graph.output)
        return all(value.type.tensor_type.elem_type in _ORDINARY_TYPES for value in ends)


def collect():
    """Returns every case, also those that spell an operator out as a graph of others."""
    for module in pkgutil.walk_packages(generators.__path__, f"{generators.__name__}."):
        with warnings.catch_warnings():  # Importing a generator runs it.
            warnings.simplefilter("ignore")
            importlib.import_module(module.name)
    models = {case.name: case.model for case in generators._NodeTestCases}
    cases = [
        _prepared(case, models.get(case.name.partition("_expanded")[0], case.model))
        for case in generators._NodeTestCases
    ]
    # Their stored results are one draw of random numbers.
    return [case for case in cases if case.operator != "Bernoulli"]


def _as_array(value, declared):
    if isinstance(value, list):
        return value
    is_proto = isinstance(value, onnx.TensorProto)
    array = numpy_helper.to_array(value) if is_proto else np.asarray(value)
    # Relay's release of onnx stores bfloat16 as uint16.
    is_brain_float = declared.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16
    return array.view(ml_dtypes.bfloat16) if is_brain_float else array


def _prepared(case, unexpanded):
    name, node = case.name.removeprefix("test_"), unexpanded.graph.node[0]
    model = onnx.compose.add_prefix(case.model, f"{name}.")
    inputs, outputs = case.data_sets[0]
    feeds = {v.name: _as_array(x, v) for v, x in zip(model.graph.input, inputs, strict=True)}
    (opset,) = (entry.version for entry in unexpanded.opset_import if entry.domain == node.domain)
    roles = onnx.defs.get_schema(node.op_type, opset, node.domain).inputs
    for role, value in zip(roles, (f"{name}.{value}" for value in node.input), strict=False):
        if value in feeds and (role.name in _SHAPE_LIKE or node.op_type == "ConstantOfShape"):
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(value), value))
    return NodeCase(
        name, node.op_type, model, feeds, list(map(_as_array, outputs, model.graph.output))
    )


def verdicts(cases, folder):
    """For each name: "right", "refused", "unclear" or "wrong", and the reason."""
    found, accepted = {}, []
    for case in cases:
        try:
            import_model(case.model, {})
            accepted.append(case)
        except (SetupError, ValueError) as error:
            found[case.name] = _refusal(case, error)

    def opsets(case):
        return [(entry.domain, entry.version) for entry in case.model.opset_import]

    for _, group in itertools.groupby(sorted(accepted, key=opsets), opsets):
        while batch := list(itertools.islice(group, _BATCH)):
            found |= _run(batch, folder)
    return found


def _refusal(case, error):
    """A clear one names the node or the tensor, and does not fall back on a guess."""
    text = " ".join(str(error).split())
    is_clear = isinstance(error, ModelError | ValueError) and case.name in text
    return "refused" if is_clear and "cannot be converted" not in text else "unclear", text


def side_by_side(cases):
    """One model for cases of one operator set, and its inputs."""
    graph = helper.make_graph([], "cases", [], [])
    for case in cases:
        graph.MergeFrom(case.model.graph)
    model = helper.make_model(graph, opset_imports=cases[0].model.opset_import)
    return model, {name: array for case in cases for name, array in case.feeds.items()}


def _run(cases, folder):
    (model, feeds), library = side_by_side(cases), folder / f"{cases[0].name}-{len(cases)}.so"
    try:
        build_library(model, library)
        outputs = Session(library).run(feeds)
    except (SetupError, ValueError) as error:
        if len(cases) == 1:
            return {cases[0].name: _refusal(cases[0], error)}
        return _run(cases[: len(cases) // 2], folder) | _run(cases[len(cases) // 2 :], folder)
    return {case.name: _judge(case, outputs) for case in cases}


def _judge(case, outputs):
    """Where ONNX Runtime contradicts the stored result, models are made for ONNX Runtime's."""
    verdict = _compare(case, outputs, case.expected)
    if verdict[0] != "wrong" or case.name not in _CONTRADICTED:
        return verdict
    second, reason = _compare(case, outputs, run_with_onnx_runtime(case.model, case.feeds))
    return "as ONNX Runtime" if second == "right" else second, reason


def _compare(case, outputs, expected):
    for value, wanted in zip(case.model.graph.output, expected, strict=True):
        actual = outputs[value.name]
        if (actual.shape, actual.dtype.name) != (wanted.shape, wanted.dtype.name):
            return "wrong", f"{actual.dtype}{actual.shape} for {wanted.dtype}{wanted.shape}"
        if "float" in wanted.dtype.name:
            tolerance = {"bfloat16": 2e-2, "float16": 3e-3}.get(wanted.dtype.name, 1e-4)
            actual, wanted = actual.astype("float64"), wanted.astype("float64")
            bad = ~np.isclose(actual, wanted, tolerance, tolerance, equal_nan=True)
        else:
            bad = actual != wanted
        if bad.any():
            return "wrong", f"{value.name}: {actual[bad][:3]} for {wanted[bad][:3]}"
    return "right", ""
