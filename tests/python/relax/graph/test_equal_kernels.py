"""Equal kernels are generated once, in whatever order TVM passes them their sizes."""

import numpy as np
import tvm
from tvm import relax, te

import tvm_miopen_fix
from support.attention_models import compare
from support.onnx_models import parse_model, random_array
from support.relax_models import assert_close, load, symbol
from tvm_miopen_fix.library.manifest import read_manifest
from tvm_miopen_fix.relax.graph.equal_kernels import kernel_hash
from tvm_miopen_fix.tvm_compat.ir import TensorInfo


def test_equal_layers_on_computed_sizes_share_a_kernel(tmp_path):
    blocks = [
        f"c{k} = Conv<pads = [1, 1, 1, 1]>(x{k}, w{k}) x{k + 1} = HardSwish(c{k})" for k in range(6)
    ]
    model = parse_model(
        f"""(float[n, 4, h, w] x) => (float[] x6) {{
            x0 = MaxPool<kernel_shape = [2, 3], strides = [2, 3]>(x) {" ".join(blocks)}
        }}""",
        **{f"w{k}": random_array(4, 4, 3, 3, seed=k) / 3 for k in range(6)},
    )
    compare(model, [{"x": random_array(2, 4, 6, 21)}], tmp_path, kernels="own")
    calls = [call for call in read_manifest(tmp_path / "model.so").calls if "conv" in call.callee]
    assert len({call.nodes for call in calls}) == 6
    assert len({call.callee for call in calls}) == 1


def numbering(order):
    """A kernel that adds 100 times one size and the other, which it takes in this order."""
    sizes = symbol("rows"), symbol("columns")
    x = te.placeholder([size // 2 for size in sizes], "float32")
    y = te.compute(x.shape, lambda i, j: x[i, j] + (100 * sizes[0] + sizes[1]).astype("float32"))
    return te.create_prim_func([x, *(sizes[k] for k in order), y])


def test_the_order_of_sizes_changes_no_hash():
    assert kernel_hash(numbering((0, 1))) == kernel_hash(numbering((1, 0)))


def test_a_twin_gets_the_sizes_in_its_own_order():
    sizes = symbol("a"), symbol("b")
    half = TensorInfo([size // 2 for size in sizes], "float32").as_type()
    whole = relax.Var("whole", TensorInfo(sizes, "float32").as_type())
    builder, x = relax.BlockBuilder(), relax.Var("x", half)
    with builder.function("main", [whole, x]):
        for order in ((0, 1), (1, 0)):
            kernel = numbering(order).without_attr("global_symbol").with_attr("op_pattern", 8)
            name = builder.add_func(kernel, "numbering")
            x = builder.emit(relax.call_tir(name, [x, *(sizes[k] for k in order)], half))
        builder.emit_func_output(x)
    executable = tvm.compile(builder.get(), tvm_miopen_fix.target())
    assert "numbering1" not in executable.as_text()
    result = load(executable, tvm.rocm())(np.zeros((5, 8), "f"), np.zeros((2, 4), "f"))
    assert_close(result, np.full((2, 4), 2 * 508, "f"))
