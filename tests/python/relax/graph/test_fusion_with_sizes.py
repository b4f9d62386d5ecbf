"""Symbolic sizes cost no fusion, and a kernel that TVM cannot fuse costs the others none."""

import numpy as np
import pytest
import tvm
from tvm import relax

from support.attention_models import compare
from support.onnx_models import parse_model, random_array
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.relax.graph.fusion import fuse_kernels


def test_a_size_as_data_leaves_the_other_operators_fused():
    model = parse_model(
        """(float[N] x, float[M] z) => (float[M] spread, float[N] y) {
            n = Size(x) real = Cast<to = 1>(n) m = Shape(z) spread = Expand(real, m)
            a = Exp(x) y = Relu(a)
        }"""
    )
    passes = [relax.transform.LegalizeOps(), relax.transform.AnnotateTIROpPattern()]
    fused = fuse_kernels(tvm.transform.Sequential(passes)(import_model(model, {}).module))
    names = [name.name_hint for name in fused.get_global_vars()]
    assert any("exp" in name and "relu" in name for name in names), names


SHAPES = {"windows": [0, 4, -1, 2, 6], "rows": [-1, 8, 6], "tokens": [0, 4, -1], "last": [-1]}
BODIES = {
    "windows": """
        a = Relu(x) b = Reshape(a, windows) c = Transpose<perm = [0, 2, 1, 3, 4]>(b)
        d = Reshape(c, rows) y = Sigmoid(d)""",
    "upsampled and added": """
        a = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) b = Resize(a, , twice)
        y = Add(b, x)""",
    "only views": "a = Softmax(x) b = Reshape(a, tokens) c = Unsqueeze(b, last) y = Softmax(c)",
}


@pytest.mark.parametrize("name", BODIES)
def test_symbolic_sizes_take_the_launches_of_fixed_ones(name, tmp_path):
    constants = {k: np.int64(x) for k, x in SHAPES.items()} | {"twice": np.float32([1, 1, 2, 2])}
    used = {k: x for k, x in constants.items() if k in BODIES[name]}
    model = parse_model(f"(float[n, 4, h, 6] x) => (float[] y) {{ {BODIES[name]} }}", **used)
    request = {"x": random_array(3, 4, 10, 6)}
    _, symbolic = compare(model, [{"x": random_array(1, 4, 2, 6)}, request], tmp_path)
    _, fixed = compare(model, [request], tmp_path, shapes={"x": (3, 4, 10, 6)})
    assert symbolic == fixed <= 2
