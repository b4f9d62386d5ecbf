"""The model's nodes are traced to a library's calls, through passes that know nothing of it."""

import numpy as np
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import target
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.relax.pipeline import passes
from tvm_miopen_fix.relax.rewriting import run_passes
from tvm_miopen_fix.relax.tracing.origins import tracing


def traced(model, fp16=False, **options):
    """Returns each call's kind, the names of its nodes, and its FLOP."""
    gpu = target("gfx1102", **options)
    with tracing() as trace, gpu:
        run_passes(import_model(model, {}, fp16).module, passes(gpu))
    return [(c.kind, " ".join(name for _, name in c.nodes), *c.flop) for c in trace.calls]


def convolutions():
    return parse_model(
        """(float[1, 8, 4, 4] x) => (float[1, 8, 8, 8] y) {
            left = Conv(x, u)
            right = Conv(x, v)
            normed = BatchNormalization(right, ones, ones, ones, ones)
            r = Relu(normed)
            l = Relu(left)
            depthwise = Conv<group = 8, pads = [1, 1, 1, 1]>(r, taps)
            both = Concat<axis = 1>(l, depthwise)
            y = ConvTranspose<strides = [2, 2]>(both, w)
        }""",
        u=random_array(8, 8, 1, 1),
        v=random_array(8, 8, 1, 1, seed=1),
        ones=np.ones(8, "float32"),
        taps=random_array(8, 1, 3, 3),
        w=random_array(16, 8, 2, 2),
    )


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_layers_keep_their_nodes_through_folding_layouts_and_concats(layout):
    calls = traced(convolutions(), kernels="own", layout=layout)
    assert sorted(call[1:] for call in calls if call[0] == "convolution") == [
        ("depthwise", 2 * 16 * 8 * 9),
        ("left l", 2 * 16 * 8 * 8),
        ("right normed r", 2 * 16 * 8 * 8),
        ("y", 2 * 16 * 16 * 8 * 4),
    ]


def test_the_kernel_after_a_library_is_named_by_its_own_node():
    calls = traced(convolutions(), kernels="miopen", layout="nchw")
    assert {("convolution", "right normed", 2048), ("kernel", "r normed")} <= set(calls)


def test_equal_groups_on_other_operands_keep_their_own_nodes():
    model = parse_model(
        """(float[8] x, float[8] z) => (float[8] late, float[8] early) {
            a = Sin(x)
            b = Sin(z)
            early = Cos(b)
            late = Cos(a)
        }"""
    )
    assert sorted(traced(model)) == [("kernel", "a late"), ("kernel", "b early")]


def test_the_casts_of_fp16_are_not_named_beside_the_models_nodes():
    graph = "(float[4, 8] x) => (float[4, 8] y) { p = MatMul(x, w) y = Relu(p) }"
    calls = traced(parse_model(graph, w=random_array(8, 8)), fp16=True, kernels="own")
    assert calls == [("kernel", "x.float16"), ("matrix product", "p y", 512)]


def test_what_replaces_a_chain_stands_for_all_its_nodes():
    model = parse_model(
        """(float[5, 8] x, float[7, 8] k, float[7, 8] v) => (float[5, 8] y) {
            q = Sin(x)
            keys = Transpose(k)
            scores = MatMul(q, keys)
            weights = Softmax(scores)
            mixed = MatMul(weights, v)
            y = Cos(mixed)
        }"""
    )

    assert traced(model, kernels="own") == [
        ("kernel", "q"),
        ("attention", "weights keys scores mixed", 4 * 5 * 7 * 8),
        ("kernel", "y"),
    ]
