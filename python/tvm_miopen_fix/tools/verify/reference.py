"""What a model should give, according to ONNX Runtime on the CPU."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import onnx_ir as ir
import onnxruntime

from ...errors import SetupError
from ...support.arrays import Array
from .comparison import TOLERANCES

_FATAL_ONLY = 4  # ONNX Runtime would print each error that it raises.


def expected_outputs(model: ir.Model, inputs: Mapping[str, Array]) -> dict[str, Array]:
    return reference_runner(without_bfloat16(model))(inputs)


def reference_runner(model: ir.Model) -> Callable[[Mapping[str, Array]], dict[str, Array]]:
    """Returns what runs the nodes as they are written, with none of ONNX Runtime's rewrites.

    The model must be a copy without bfloat16, and may be changed.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    # Or its products of 8-bit integers saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    for node in model.graph.all_nodes():
        if node.op_type == "MatMulNBits":  # This would let it round the activations to 8 bits.
            node.attributes.pop("accuracy_level", None)

    def run(inputs: Mapping[str, Array]) -> dict[str, Array]:
        feeds = {
            name: array.astype(array.dtype.name.replace("bfloat16", "float32"))
            for name, array in inputs.items()
        }
        with _explaining_failure():
            arrays = session.run(None, feeds)
        return {spec.name: array for spec, array in zip(session.get_outputs(), arrays, strict=True)}

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        ir.save(model, path, external_data="weights")  # Even above 2 GB.
        with _explaining_failure():
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return run  # ONNX Runtime has read or mapped the files by now.


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its errors have no base class of their own.
        raise SetupError(
            f"ONNX Runtime cannot run the model on these inputs, so there is nothing to "
            f"compare with. It says: {error}"
        ) from error


def quantizes(model: ir.Model) -> bool:
    """Tells whether the model rounds values to integers, which quantized weights alone do not."""
    return any(re.search("Quantize|^QLinear", node.op_type) for node in model.graph.all_nodes())


def coarsest_type(model: ir.Model, *, fp16: bool) -> str:
    """The key of `TOLERANCES` that suits the model."""
    types = {value.dtype.numpy().name for value in _values(model) if value.dtype}
    for node in model.graph.all_nodes():
        if node.op_type == "Cast":
            types.add(ir.DataType(node.attributes["to"].as_int()).numpy().name)
    # A last bit decides which way a value is quantized, and the step is a coarse one.
    if fp16 or quantizes(model):
        types.add("float16")
    return next((name for name in TOLERANCES if name in types), "float32")


def _values(model: ir.Model) -> Iterator[ir.Value]:
    for graph in model.graphs():
        yield from (*graph.inputs, *graph.initializers.values(), *graph.outputs)
        yield from (value for node in graph for value in node.outputs)


def without_bfloat16(original: ir.Model) -> ir.Model:
    """A copy in float32, since ONNX Runtime has few CPU kernels for bfloat16."""
    narrow, wide = ir.DataType.BFLOAT16, ir.DataType.FLOAT
    model = original.clone()
    for value in _values(model):
        if value.const_value is not None and value.const_value.dtype == narrow:
            value.const_value = ir.tensor(value.const_value.numpy().astype("f4"), name=value.name)
        if value.dtype == narrow:
            value.type = ir.TensorType(wide)
    for node in model.graph.all_nodes():
        for name, attribute in list(node.attributes.items()):
            if name in ("to", "dtype") and attribute.value == narrow:
                node.attributes[name] = ir.AttrInt64(name, wide)
            elif attribute.type == ir.AttributeType.TENSOR and attribute.value.dtype == narrow:
                widened = ir.tensor(attribute.value.numpy().astype("f4"))
                node.attributes[name] = ir.AttrTensor(name, widened)
    return model
