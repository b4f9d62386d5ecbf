"""ONNX's .pb tensors as inputs, and a disk that is full."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.onnx_models import parse_model, random_array, two_layer_model
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.options import CompileOptions
from tvm_miopen_fix.library.signature import TensorSpec
from tvm_miopen_fix.support.files import replacing
from tvm_miopen_fix.tools.array_files import read_inputs

A, B = random_array(2, 3), random_array(2, 3, seed=1)
SPECS = [TensorSpec("a", "float32", (2, 3)), TensorSpec("b", "float32", (2, 3))]


def pb(array, name=""):
    return numpy_helper.from_array(array, name).SerializeToString()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.so"
    graph = "(float[2, 3] a, float[2, 3] b) => (float[2, 3] y) { y = Sub(a, b) }"
    build_library(parse_model(graph), path, CompileOptions(device="cpu"))
    return path


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"input_0.pb": pb(A), "input_1.pb": pb(B), "output_0.pb": pb(A)}, "{} --inputs ."),
        ({"input_0.pb": pb(B, "b"), "input_1.pb": pb(A, "a")}, "{} --inputs ."),
        ({"input_0.pb": pb(A, "0"), "input_1.pb": pb(B, "1")}, "{} --inputs input_1.pb input_0.pb"),
        ({"p.pb": pb(B, "b"), "q.PB": pb(A, "a")}, "--inputs p.pb --inputs q.PB {}"),
    ],
)
def test_run_reads_tensors_by_name_or_number(library, tmp_path, monkeypatch, files, words):
    monkeypatch.chdir(tmp_path)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert main(["run", *words.format(library).split(), "--outputs", "out.npz"]) == 0
    np.testing.assert_array_equal(np.load("out.npz")["y"], A - B)


@pytest.mark.parametrize("dtype", ["FLOAT", "FLOAT16", "BFLOAT16", "INT64", "UINT8", "DOUBLE"])
def test_values_in_a_tensors_typed_fields(tmp_path, dtype):
    tensor = helper.make_tensor("", getattr(TensorProto, dtype), [3], [1, 2, 3])
    (tmp_path / "x.pb").write_bytes(tensor.SerializeToString())
    name = {"FLOAT": "float32", "DOUBLE": "float64"}.get(dtype, dtype.lower())
    (array,) = read_inputs(tmp_path / "x.pb", [TensorSpec("x", name, (3,))]).values()
    assert array.dtype == getattr(ml_dtypes, name, name) and array.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.pb", pb(A, "c"), "holds the tensor 'c', but the model takes 'a'"),
        ("x.pb", pb(A), "holds a tensor with no name"),
        ("input_2.pb", pb(A), "holds a tensor with no name"),
        ("input_1.pb", pb(A, "a"), "Input 'a' is given twice"),
        ("x.pb", two_layer_model().SerializeToString(), "is not an ONNX tensor"),
    ],
    ids=["name", "unnamed", "number", "twice", "model"],
)
def test_a_tensor_that_fits_no_input(tmp_path, name, content, message):
    (tmp_path / "first.pb").write_bytes(pb(A, "a"))
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_inputs([tmp_path / "first.pb", tmp_path / name], SPECS)


def test_a_tensor_cut_anywhere_is_refused(tmp_path):
    whole = pb(A, "a")
    for length in range(len(whole)):
        (tmp_path / "input_0.pb").write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"input_0\.pb is (empty|not an ONNX tensor)"):
            read_inputs(tmp_path, SPECS[:1])


def test_a_full_disk_is_named_and_the_former_file_stays(tmp_path):
    path = tmp_path / "out.npz"
    path.write_text("former")
    with pytest.raises(OSError, match="No space left") as raised, replacing(path) as draft:
        draft.symlink_to("/dev/full")
        draft.write_text("new")
    assert str(path) in str(raised.value)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["former"]
