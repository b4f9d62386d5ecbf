"""An index or a length out of range in an ONNX model is an error that names the node."""

import numpy as np
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session, compile_onnx, sim
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

TABLE, IMAGES = random_array(10, 4), random_array(2, 1, 4, 4)
BOX = np.array([[0, 0, 2, 2]], "float32")


def compiled(folder, graph, opset=17, **constants):
    model = parse_model(graph, opset=opset, **constants)
    model.opset_import.add(domain="com.microsoft", version=1)
    compile_onnx(model, folder / "model.so")
    return folder / "model.so"


def test_the_session_goes_on_after_a_token_id_past_the_table(tmp_path):
    graph = (
        "(int64[3] ids) => (float[3, 4] y) { embedding = Gather(table, ids) y = Relu(embedding) }"
    )
    valid = np.array([9, -10, -1])
    expected = np.maximum(TABLE[valid], 0)
    with Session(compiled(tmp_path, graph, table=TABLE)) as session:
        for outside in (10, -11, 1 << 40, np.iinfo("int64").min):
            np.testing.assert_array_equal(session.run({"ids": valid})["y"], expected)
            message = f"index {outside} is out of range in Gather 'embedding', along axis 0"
            with pytest.raises(ValueError, match=message):
                session.run({"ids": np.array([0, outside, 1])})
        np.testing.assert_array_equal(session.run({"ids": valid})["y"], expected)


# The node, its constants, the highest valid `i`, and values that are out of range.
NODES = {
    "GatherElements": ("(x, i)", {"x": TABLE}, [[9]], [10, -11]),
    "GatherND": ("(x, i)", {"x": TABLE}, [[9, 3]], [4, -5]),
    "ScatterElements": ("<axis = 1>(x, i, u)", {"x": TABLE, "u": TABLE[:1, :1]}, [[3]], [4, -5]),
    "ScatterND": ("(x, i, u)", {"x": TABLE, "u": TABLE[0, :1]}, [[9, 3]], [4, -5]),
    "MaxUnpool": (
        "<kernel_shape = [2, 2], strides = [2, 2]>(x, i)",
        {"x": IMAGES[:1, :, :1, :1]},
        [[[[3]]]],
        [4],
    ),
    "RoiAlign": ("<sampling_ratio = 1>(x, box, i)", {"x": IMAGES, "box": BOX}, [1], [2, -3]),
    "ReverseSequence": ("(x, i)", {"x": TABLE[:3, :2]}, [0, 3], [4, -1]),
    "RNN": (
        "<hidden_size = 2>(x, w, w, , i)",
        {"x": random_array(3, 1, 2), "w": random_array(1, 2, 2)},
        np.array([3], "int32"),
        [4, -1],
    ),
    "RotaryEmbedding": ("(x, t, t, i)", {"x": IMAGES[:1, :, :1], "t": TABLE[:, :2]}, [[9]], [10]),
    "Attention": ("(x, x, x, , , , i)", {"x": IMAGES[:1]}, [4], [5, -1]),
    "com.microsoft.MultiHeadAttention": (
        "<num_heads = 2>(x, x, x, , i)",
        {"x": IMAGES[0]},
        np.array([4], "int32"),
        [5, -1],
    ),
    "com.microsoft.EmbedLayerNormalization": (
        "(i, , x, x, , g, g)",
        {"x": TABLE, "g": TABLE[0]},
        np.array([[9]], "int32"),
        [10, -1],
    ),
}


@pytest.mark.parametrize("name", NODES)
def test_every_operator_with_indices_or_lengths(name, tmp_path):
    call, constants, valid, outside = NODES[name]
    valid, operator = np.array(valid), name.rpartition(".")[2]
    outputs = "y, mask" if "Embed" in name else "y"
    graph = f"({valid.dtype}{list(valid.shape)} i) => (float[] y) {{ {outputs} = {name}{call} }}"
    opset = 24 if name in ("Attention", "RotaryEmbedding") else 17
    with Session(compiled(tmp_path, graph, opset, **constants)) as session:
        for index in outside:
            bad = valid.copy()
            bad.flat[-1] = index
            with pytest.raises(ValueError, match=f"{index} is out of range in {operator} 'y'"):
                session.run({"i": bad})
            assert np.isfinite(session.run({"i": valid})["y"]).all()


@pytest.mark.skipif(installed_generation() is not RELAY, reason="Relax has no losses")
def test_a_loss_checks_only_the_labels_that_it_does_not_ignore(tmp_path):
    node = "y = NegativeLogLikelihoodLoss<ignore_index = -100>(x, i, w)"
    x, w = TABLE[:3], np.array([1, 2, 3, 4], "float32")
    library = compiled(tmp_path, f"(int64[3] i) => (float y) {{ {node} }}", x=x, w=w)
    with Session(library) as session:
        loss = session.run({"i": np.array([3, -100, 1])})["y"]
        np.testing.assert_allclose(loss, -(x[0, 3] * 4 + x[2, 1] * 2) / 6, rtol=1e-6)
        with pytest.raises(ValueError, match="4 is out of range in NegativeLogLikelihoodLoss 'y'"):
            session.run({"i": np.array([3, -100, 4])})


def test_the_batch_index_of_max_roi_pool(tmp_path):
    graph = "(float[1, 5] box) => (float[] y) { y = MaxRoiPool<pooled_shape = [1, 1]>(x, box) }"
    with Session(compiled(tmp_path, graph, x=IMAGES)) as session:
        for index in (2, -1, np.nan):
            with pytest.raises(ValueError, match="MaxRoiPool 'y', whose batch indices"):
                session.run({"box": np.array([[index, 0, 0, 3, 3]], "float32")})
        peak = session.run({"box": np.array([[1, 0, 0, 3, 3]], "float32")})["y"]
        assert peak.item() == IMAGES[1].max()


@pytest.mark.parametrize(
    ("node", "indices"),
    [
        ("ReverseSequence(x, i)", [4, 1]),
        ("ReverseSequence(x, i)", [1]),
        ("GatherElements(x, i)", [[0, 0, 0]]),
        ("GatherND<batch_dims = 1>(x, i)", [[0]] * 4),
    ],
)
def test_constants_and_shapes_that_reach_outside_stop_compiling(node, indices, tmp_path):
    with pytest.raises((ValueError, RuntimeError), match=r"\w+ 'y' (has 4 in|needs)"):
        compiled(tmp_path, f"(float[3, 2] x) => (float[] y) {{ y = {node} }}", i=np.array(indices))


def test_an_index_that_is_computed_from_constants_is_not_folded_away(tmp_path):
    nodes = "i = ArgMax<axis = 1>(scores) row = Gather(table, i) y = Add(x, row)"
    scores = np.tile(np.arange(11, dtype="float32"), (2000, 1))
    with pytest.raises((ValueError, RuntimeError), match="Gather 'row'"):
        graph = f"(float[4] x) => (float[] y) {{ {nodes} }}"
        with Session(compiled(tmp_path, graph, table=TABLE, scores=scores)) as session:
            session.run({"x": TABLE[0]})


def test_a_session_frees_its_flags(tmp_path):
    library = compiled(tmp_path, "(int64[1] i) => (float[] y) { y = Gather(x, i) }", x=TABLE)
    before = sim.counters()["pinned_bytes_in_use"]
    with Session(library) as session:
        session.run({"i": np.array([0])})
        assert sim.counters()["pinned_bytes_in_use"] >= before + 4096
    assert sim.counters()["pinned_bytes_in_use"] == before


def test_the_flags_of_models_that_no_longer_run_are_freed_on_the_null_stream():
    import tvm

    flag_for = tvm.get_global_func("tvm_miopen_fix.index_fault_flag")
    is_relay = installed_generation() is RELAY
    on_device = [] if is_relay else [tvm.runtime.empty([1], "int64", tvm.rocm())]
    before = sim.counters()["pinned_bytes_in_use"]
    for number in range(2048):
        flag_for(*on_device, f"node {number}")
    assert sim.counters()["pinned_bytes_in_use"] >= before + 31 * 4096
    for _ in range(16385):
        flag_for(*on_device, "node 0")
    tvm.rocm().sync()
    tvm.rocm().sync()
    assert sim.counters()["pinned_bytes_in_use"] <= before + 2 * 4096
