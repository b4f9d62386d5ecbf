"""What a model should give, according to ONNX Runtime on the CPU."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx_ir as ir
import onnxruntime

from ...errors import SetupError
from ...support.arrays import Array
from .comparison import TOLERANCES

_QUANTIZING = ("QuantizeLinear", "DynamicQuantizeLinear")
_FATAL_ONLY = 4  # ONNX Runtime would print each error that it raises.


def expected_outputs(model: ir.Model, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Runs the nodes as they are written, with none of ONNX Runtime's rewrites."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    feeds = {
        name: array.astype(array.dtype.name.replace("bfloat16", "float32"))
        for name, array in inputs.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        ir.save(_without_bfloat16(model), path, external_data="weights")  # Even above 2 GB.
        try:
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            arrays = session.run(None, feeds)
        except Exception as error:  # Its errors have no base class of their own.
            raise SetupError(
                f"ONNX Runtime cannot run the model on these inputs, so there is nothing to "
                f"compare with. It says: {error}"
            ) from error
    return {output.name: array for output, array in zip(session.get_outputs(), arrays, strict=True)}


def coarsest_type(model: ir.Model, *, fp16: bool) -> str:
    """The key of `TOLERANCES` that suits the model."""
    types = {value.dtype.numpy().name for value in _values(model) if value.dtype}
    for node in model.graph.all_nodes():
        if node.op_type == "Cast":
            types.add(ir.DataType(node.attributes["to"].as_int()).numpy().name)
        # A last bit decides which way a value is rounded, and the step is a coarse one.
        fp16 |= node.op_type in _QUANTIZING
    if fp16:
        types.add("float16")
    return next((name for name in TOLERANCES if name in types), "float32")


def _values(model: ir.Model) -> Iterator[ir.Value]:
    for graph in model.graphs():
        yield from (*graph.inputs, *graph.initializers.values(), *graph.outputs)
        yield from (value for node in graph for value in node.outputs)


def _without_bfloat16(original: ir.Model) -> ir.Model:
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
