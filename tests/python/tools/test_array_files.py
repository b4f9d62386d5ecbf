"""NumPy's files and ONNX's .pb tensors as inputs and outputs, and a disk that is full."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.numpy_files import archive_of, npy_header
from support.onnx_models import parse_model, random_array, two_layer_model
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.options import CompileOptions
from tvm_miopen_fix.library.signature import TensorSpec
from tvm_miopen_fix.support.files import replacing
from tvm_miopen_fix.tools.array_files import read_inputs, require_room_for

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


@pytest.mark.parametrize(
    "files",
    [
        {"b.npy": B, "a.npy": A},
        {"B.NPY": B, "A.npy": A},
        {"second.npy": A, "first.npy": B},
        {"other.npy": B, "a.npy": A},
    ],
    ids=["names", "case", "order", "mixed"],
)
def test_run_takes_an_npy_file_for_each_input_and_writes_one(library, tmp_path, monkeypatch, files):
    monkeypatch.chdir(tmp_path)
    for name, array in files.items():
        with (tmp_path / name).open("wb") as file:
            np.save(file, array)
    assert main(["run", str(library), "--inputs", *files, "--outputs", "y.npy"]) == 0
    np.testing.assert_array_equal(np.load("y.npy"), A - B, strict=True)


def test_the_unnamed_arrays_of_an_archive_are_taken_in_order(tmp_path):
    np.savez_compressed(tmp_path / "in.npz", A, np.asfortranarray(B))
    np.testing.assert_equal(read_inputs(tmp_path / "in.npz", SPECS), {"a": A, "b": B})


@pytest.mark.parametrize("count", [1, 3])
def test_unnamed_arrays_must_be_as_many_as_the_inputs(tmp_path, count):
    np.save(tmp_path / "x.npy", A)
    with pytest.raises(ValueError, match=f"there are {count}, and the inputs left are 'a'"):
        read_inputs([tmp_path / "x.npy"] * count, SPECS)


def test_an_npy_file_cannot_hold_two_outputs(tmp_path):
    with pytest.raises(ValueError, match=r"y\.npy can hold one array.*y\.npz"):
        require_room_for(tmp_path / "y.npy", SPECS)


@pytest.mark.parametrize("shape", [(10**6, 10**6), (2**32, 2**32), (10**30,)])
@pytest.mark.parametrize("is_archive", [False, True])
def test_a_header_that_claims_more_than_the_file_holds(tmp_path, shape, is_archive):
    content = npy_header(shape) + bytes(24)
    (tmp_path / "in").write_bytes(archive_of({"a": content}) if is_archive else content)
    with pytest.raises(ValueError, match=r"its header says float32 \[.*but 24 bytes follow"):
        read_inputs(tmp_path / "in", SPECS[:1])


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_numpy_file_with_any_byte_damaged_is_read_or_named(tmp_path, save):
    path = tmp_path / "a.npy"
    with path.open("wb") as file:
        save(file, A)
    whole, refusals = path.read_bytes(), []
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x61]) + whole[place + 1 :])
        try:
            read_inputs(path, SPECS[:1])
        except ValueError as error:
            refusals.append(str(error))
    assert refusals and all("a.npy" in each or "'a'" in each for each in refusals)


def test_a_full_disk_is_named_and_the_former_file_stays(tmp_path):
    path = tmp_path / "out.npz"
    path.write_text("former")
    with pytest.raises(OSError, match="No space left") as raised, replacing(path) as draft:
        draft.symlink_to("/dev/full")
        draft.write_text("new")
    assert str(path) in str(raised.value)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["former"]
