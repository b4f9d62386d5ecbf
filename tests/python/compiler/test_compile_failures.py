"""A compilation that fails after the import is blamed on its real cause."""

import numpy as np
import pytest
import tvm

from support.onnx_models import parse_model
from support.processes import run_python
from tvm_miopen_fix import compile_onnx
from tvm_miopen_fix.errors import SetupError
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

pytestmark = pytest.mark.skipif(
    installed_generation() is RELAY, reason="Relay has only fixed sizes"
)


def test_a_missing_linker_is_told_early_and_not_blamed_on_symbolic_sizes(tmp_path):
    source = """
        import sys
        from support.onnx_models import parse_model
        from tvm_miopen_fix import SetupError, compile_onnx
        from tvm_miopen_fix.rocm import compile_tools

        compile_tools.find_linker = lambda version: None
        model = parse_model("(float[n] x) => (float[n] y) { y = Neg(x) }")
        try:
            compile_onnx(model, sys.argv[1], "gfx1100", on_step=print)
        except SetupError as error:
            print(error)
    """
    message = run_python(source, tmp_path / "model.so", on_host=True).stdout
    assert message.startswith("Starting TVM\nCompiling for an AMD GPU needs the linker ld.lld")
    assert "symbolic" not in message


def test_a_failure_in_a_pass_of_tvm_does_not_quote_the_checks_of_other_nodes(tmp_path, monkeypatch):
    """This pass fails on a transpose of such sizes, and then prints the module."""
    from tvm_miopen_fix.relax import pipeline

    monkeypatch.setattr(pipeline, "reshapes_as_views", tvm.relax.transform.RewriteDataflowReshape())
    model = parse_model(
        """(float[2, 3, d, 3, w] x) => (float[] y) {
            a = AveragePool<kernel_shape = [3, 3, 3], pads = [0, 1, 1, 0, 0, 2],
                strides = [1, 1, 3]>(x)
            b = Transpose<perm = [2, 1, 0, 4, 3]>(a) y = MatMul(b, k) }""",
        k=np.ones((2, 1), "float32"),
    )
    with pytest.raises(
        SetupError, match=r"(?s)^TVM cannot compile .*--shape may help\.$"
    ) as caught:
        compile_onnx(model, tmp_path / "model.so")
    assert "AveragePool" not in str(caught.value) and "prim_func" not in str(caught.value)
