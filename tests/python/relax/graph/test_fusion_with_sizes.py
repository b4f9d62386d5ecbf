"""A kernel that TVM cannot fuse must not cost the others their fusion."""

import tvm
from tvm import relax

from support.onnx_models import parse_model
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
