"""What a converter cannot do is refused at once, with the name of the node."""

import numpy as np
import pytest

from support.onnx_models import parse_model
from tvm_miopen_fix.errors import ModelError
from tvm_miopen_fix.frontend.importer import import_model

CONSTANTS = {
    "six": np.int64(6),
    "seven": np.int64([7]),
    "half": np.float32(0.5),
    "yes": np.bool_(True),
    "scales": np.float32([1, 1, 2, 2]),
    "negative": np.float32([1, 1, -2, 2]),
}
FEW_BITS = "MatMulNBits<K = 16, N = 1, block_size = 16"


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        ("Gather<axis = 3>(x, six)", "needs an axis 3 that has the index 6"),
        ("Gather<axis = 4>(x, six)", "names axis 4 of a tensor with 4 axes"),
        ("ReduceSum(x, axes)", "computes its axes at run time"),
        ("Dropout(x, half, yes)", "evaluation mode"),
        ('Resize<mode = "area">(x, , scales)', "has the mode 'area'"),
        ("Resize(x, , negative)", "must be positive"),
        ("Resize(x)", "neither scales nor sizes"),
        ("MaxPool<kernel_shape = [9, 9]>(x)", "does not fit"),
        ("MaxPool<kernel_shape = [2, 2], dilations = [0, 1]>(x)", "positive"),
        ("Pad(x, seven)", "has 1 pads for 4 axes"),
        ('Einsum<equation = "ab->a">(x)', "for a tensor with 4 axes"),
        ("LpNormalization<p = 3>(x)", "ONNX allows 1 and 2"),
        ("QuantizeLinear<output_dtype = 17>(x, half)", "float8"),
    ],
)
def test_the_node_and_the_cause_are_named(node, complaint):
    graph = f"(float[1, 2, 5, 6] x, int64[1] axes) => (float y) {{ y = {node} }}"
    with pytest.raises(ModelError, match=rf"^{node.split('<')[0].split('(')[0]} 'y' .*{complaint}"):
        import_model(parse_model(graph, opset=21, ir_version=10, **CONSTANTS), {})


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        ('FusedConv<activation = "Mish">(x, x)', "has the activation 'Mish'"),
        ('FusedConv<activation = "Clip", activation_params = [0.0]>(x, x)', "needs 2 activation"),
        ("Attention<num_heads = 2, do_rotary = 1>(x, w)", "rotary embedding"),
        ("Attention<num_heads = 2, past_present_share_buffer = 1>(x, w)", "cache in place"),
        ("Attention<num_heads = 2>(x, w, , groups)", r"needs the shape \[1\]"),
        ("MultiHeadAttention<num_heads = 3>(x, x, x)", "16 features into 3 heads"),
        ("MultiHeadAttention<num_heads = 2>(x, x, x, , , , , , groups)", "cache in place"),
        ("MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, k, k)", "needs the shape"),
        (f"{FEW_BITS}, bits = 3>(x, packed, one)", "has the bits '3'"),
        (f"{FEW_BITS}, weight_prepacked = 1>(x, packed, one)", "weight_prepacked"),
        (f"{FEW_BITS}, bits = 8>(x, packed, one)", "1 by 16 bytes of weights"),
        (f"{FEW_BITS}>(x, packed, one, , groups)", "one of its 1 blocks"),
    ],
)
def test_variants_of_onnx_runtimes_operators(node, complaint):
    model = parse_model(
        f"(float[1, 2, 16] x, float[1, 3, 16] k) => (float y) {{ y = com.microsoft.{node} }}",
        w=np.ones((16, 48), "float32"),
        packed=np.ones((1, 1, 8), "uint8"),
        one=np.float32([1]),
        groups=np.ones(16, "int32"),
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    with pytest.raises(ModelError, match=rf"^{node.split('<')[0]} 'y' .*{complaint}"):
        import_model(model, {})
