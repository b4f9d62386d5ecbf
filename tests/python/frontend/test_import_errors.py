"""A model that cannot be compiled gets an error that names the node, and nothing of TVM's."""

import pytest
from onnx import helper

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix.errors import ModelError
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

relax_only = pytest.mark.skipif(
    installed_generation() is RELAY, reason="Relay has its own importer"
)


def error_of(nodes, **constants):
    model = parse_model(f"(float[2, 3] x, int64 n) => (float[?, ?] y) {{ {nodes} }}", **constants)
    model.opset_import.append(helper.make_opsetid("vendor", 1))
    with pytest.raises(ModelError) as caught:
        import_model(model, {})
    return caught.value


def test_a_value_that_nothing_computes():
    assert "Add 'y' has 'lost', which nothing computes" in str(error_of("y = Add(x, lost)"))


@relax_only
def test_all_unsupported_operators_are_listed_at_once():
    error = error_of(
        """a = vendor.Relu(x) b = vendor.Relu(a) unread = vendor.Unread(x) c = Cast<to = 9>(n)
        y = If(c) <then_branch = yes () => (float[?, ?] d) { d = StringNormalizer(b) },
                   else_branch = no () => (float[?, ?] e) { e = Neg(b) }>"""
    )
    assert str(error).splitlines()[1:-1] == [
        "  StringNormalizer, in 'd'",
        "  vendor.Relu, in 'a', 'b'",
    ]


@relax_only
@pytest.mark.parametrize(
    ("nodes", "complaint"),
    [
        ("y = Add(x, w)", "Add 'y' cannot broadcast the shapes [2, 3] and [4, 4]"),
        ("y = MatMul(x, w)", "MatMul 'y' needs the shape [3, 4] for [4, 4]"),
        ("s = Shape(w) y = Reshape(x, s)", "Reshape 'y' cannot reshape [2, 3] to [4, 4]"),
        ("y = Concat<axis = 2>(x, x)", "Concat 'y' names axis 2 of a tensor with 2 axes"),
        (
            """y = Loop(n, , x) <body = step (int64 i, bool c, float[2, 3] s)
                => (bool d, float[2, 3] t) { d = Identity(c) t = Neg(s) }>""",
            "Loop 'y' runs a number of times that depends on data",
        ),
    ],
    ids=["broadcast", "product", "reshape", "axis", "loop"],
)
def test_what_is_wrong_is_said_in_the_models_terms(nodes, complaint):
    assert complaint in str(error_of(nodes, w=random_array(4, 4)))


@relax_only
def test_tvms_own_text_is_only_the_cause():
    error = error_of("y = Transpose<perm = [0, 0]>(x)")
    assert str(error).startswith("Transpose 'y' cannot be converted with the inputs float32 [2, 3]")
    assert "--verbose" in str(error)
    assert str(error.__cause__).splitlines()[0] not in str(error)


def test_an_operator_that_onnx_has_dropped():
    model = parse_model("(float[2] x) => (float[2] y) { y = Affine<alpha = 2.0>(x) }", opset=8)
    with pytest.raises(ModelError, match="Affine 'y' is not one of ONNX's operators"):
        import_model(model, {})


def test_onnx_runtimes_norm_in_an_old_operator_set_is_no_error():
    graph = "(float[2, 4] x, float[4] s) => (float[] y) { y = SimplifiedLayerNormalization(x, s) }"
    assert import_model(parse_model(graph, opset=12), {}).outputs[0].shape == (2, 4)


def test_an_attribute_that_tvm_would_ignore():
    node = 'ai.onnx.ml.LinearRegressor<post_transform = "PROBIT">(s)'
    model = parse_model(f"(float s) => (float[] y) {{ y = {node} }}")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    on_relay = installed_generation() is RELAY
    with pytest.raises(
        ModelError, match="'y' has the attribute post_transform" if on_relay else "'y'"
    ):
        import_model(model, {})
