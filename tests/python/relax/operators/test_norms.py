"""ONNX's norms reach the back end whole, whatever their inputs, and get our kernel."""

import numpy as np
import pytest
import tvm
from tvm import relax

from operators.running import run_with_onnx_runtime
from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.tvm_compat import ir

WEIGHTS = {"row": random_array(8), "plane": random_array(4, 8), "two": random_array(2)}


@tvm.ir.instrument.pass_instrument
class Watch:
    def run_after_pass(self, mod, info):
        if info.name == "OwnNorms":
            values = list(relax.analysis.get_var2val(mod["main"]).values())
            self.operators = set(map(ir.operator_name, values))
            transposes = (v for v in values if ir.operator_name(v) == "permute_dims")
            self.transposed_images = sum(len(ir.known_info(v).shape) == 4 for v in transposes)
            self.kernels = [name.name_hint for name in mod.functions]


@pytest.mark.parametrize(
    ("shape", "node", "opset"),
    [
        ("2, 4, 8", "com.microsoft.SkipLayerNormalization(x, x, row, row)", 17),
        ("N, 4, 8", "com.microsoft.SkipLayerNormalization(x, x, row, row, row)", 17),
        ("N, H, 8", "LayerNormalization<axis = 1>(x, row)", 17),
        ("2, 4, 8", "LayerNormalization(x, plane)", 17),
        ("N, 4, H", "GroupNormalization<num_groups = 2>(x, two, two)", 18),
        ("2, 4, 8", "RMSNormalization(x, row)", 23),
        ("N, 4, 8", "RMSNormalization(x, plane)", 23),
    ],
)
def test_a_norm_is_one_operator_of_ours(shape, node, opset, tmp_path):
    model = parse_model(f"(float[{shape}] x) => (float[{shape}] y) {{ y = {node} }}", **WEIGHTS)
    model.opset_import[0].version = opset
    model.opset_import.add(domain="com.microsoft", version=1)
    with tvm.transform.PassContext(instruments=[seen := Watch()]):
        compile_onnx(model, tmp_path / "model.so")
    assert sum(name.endswith("_norm") for name in seen.kernels) == 1
    assert seen.operators.isdisjoint({"mean", "sqrt"})


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ("GroupNormalization<num_groups = 2>(a, two, two)", 18),
        ("LayerNormalization<axis = 1>(a, gain)", 17),
        ("RMSNormalization<axis = 1>(a, gain)", 23),
        ("RMSNormalization<axis = 1>(a, image)", 23),
    ],
)
def test_a_norm_between_convolutions_stays_channels_last(node, opset, tmp_path):
    graph = f"""(float[2, 4, 3, 5] x) => (float[2, 4, 3, 5] y) {{
        a = Conv(x, w) b = {node} y = Conv(b, w) }}"""
    shapes = {"w": (4, 4, 1, 1), "two": (2,), "gain": (4, 1, 1), "image": (4, 3, 5)}
    model = parse_model(graph, opset, 10, **{k: random_array(*v) for k, v in shapes.items()})
    with tvm.transform.PassContext(instruments=[seen := Watch()]):
        compile_onnx(model, tmp_path / "model.so", layout="nhwc")
    assert seen.transposed_images == 2
    feeds = {"x": random_array(2, 4, 3, 5)}
    (expected,) = run_with_onnx_runtime(model, feeds)
    np.testing.assert_allclose(Session(tmp_path / "model.so").run(feeds)["y"], expected, 1e-4, 1e-4)
