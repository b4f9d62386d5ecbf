"""What users type and save, right and wrong. None of this needs a device."""

import argparse
import dataclasses
import io
import socket
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest

from support.onnx_models import random_array, two_layer_model
from tvm_miopen_fix.cli import main, options
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library import manifest
from tvm_miopen_fix.library.checksum import append_checksum
from tvm_miopen_fix.library.options import CompileOptions
from tvm_miopen_fix.library.signature import TensorSpec, check_inputs, complete_shapes
from tvm_miopen_fix.tools.array_files import read_inputs

NAME = "serving/image:0"
IMAGE = random_array(2, 3, 8, 8)
MODEL = two_layer_model("N").SerializeToString()
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
COMPILE = "compile model.onnx --arch gfx1102 -o new.so"
RUN = "run model.so --inputs in.npz --outputs out.npz"


def npz(*unnamed, **named):
    buffer = io.BytesIO()
    np.savez(buffer, *unnamed, **named)
    return buffer.getvalue()


def checkpoint():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", b"not an array")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "model.so"
    build_library(two_layer_model("N"), path, CompileOptions(device="cpu"))
    return path.read_bytes()


@pytest.fixture
def folder(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_bytes(MODEL)
    (tmp_path / "model.so").write_bytes(library)
    (tmp_path / "in.npz").write_bytes(npz(**{NAME: IMAGE}))
    return tmp_path


@pytest.fixture
def refusal(folder, capsys):
    """Runs a command that must fail and change no file, and gives its message."""

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def call(command):
        before = contents()
        assert main(command.split()) == 1
        assert contents() == before
        return capsys.readouterr().err

    return call


@pytest.mark.parametrize(
    ("command", "file"), [(COMPILE, "model.onnx"), (RUN, "model.so"), (RUN, "in.npz")]
)
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: (path.unlink(), path.mkdir()), "is a folder"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(LFS_POINTER), "git lfs pull"),
        (lambda path: path.write_bytes(b"\n<!DOCTYPE html>\n<html>"), "is a web page"),
        (lambda path: path.write_bytes(b"some,other\nkind,of file\n"), "is not a"),
        (lambda path: path.write_bytes(path.read_bytes()[:20]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:900]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:-6]), "cut short"),
    ],
)
def test_damaged_files(refusal, folder, command, file, damage, message):
    damage(folder / file)
    said = refusal(command)
    assert file in said and message in said


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compile model.so --arch gfx1102 -o new.so", "is a compiled library, not an ONNX model"),
        ("compile model.onnx --arch gfx1102 -o model.onnx", "must end in .so"),
        ("compile model.onnx --arch gfx1102 -o nowhere/new.so", "nowhere does not exist"),
        ("compile model.onnx --arch rtx4090 -o new.so", "not an AMD GPU architecture"),
        (f"{COMPILE} --arch gfx942,rx7900", "RX 7900 XT (gfx1100)"),
        (f"{COMPILE} --shape x=1,3,8,8", f"no input 'x'. It takes '{NAME}' float32 [N, 3, 8, 8]"),
        (f"{COMPILE} --shape {NAME}=1,8,8,3", "[1, 8, 8, 3], but the model takes [N, 3, 8, 8]"),
        (f"{COMPILE} --shape {NAME}=1,3,8,8 --shape {NAME}=2,3,8,8", "twice"),
        ("run model.onnx --inputs in.npz --outputs out.npz", "is an ONNX model, not a library"),
        (f"run {sys.executable} --inputs in.npz --outputs out.npz", "not made by `tvm-miopen"),
        ("run model.so --inputs in.npz --outputs in.npz", "would be overwritten"),
        ("run model.so --inputs in.npz --outputs .", "not a regular file"),
        (f"{RUN} --plans model.plans", "model.plans does not exist"),
        ("tune model.so -o model.so", "would be overwritten"),
        (f"bench model.so --shape {NAME}=1,3,9,9", "the model takes [N, 3, 8, 8]"),
        ("bench model.so --plot layers.txt", ".png"),
    ],
)
def test_wrong_arguments(refusal, command, message):
    assert message in refusal(command)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npz(x=IMAGE), f"no input 'x'. It takes '{NAME}' float32 [N, 3, 8, 8]"),
        (npz(), f"No array was given for input '{NAME}'"),
        (npz(IMAGE.astype("float64")), f"'{NAME}' is float64, but the model takes float32"),
        (npz(IMAGE[0]), "has shape [3, 8, 8], but the model takes [N, 3, 8, 8]"),
        (npz(IMAGE.transpose(0, 2, 3, 1)), "[2, 8, 8, 3], but the model takes [N, 3, 8, 8]"),
        (npz({NAME: IMAGE}), "holds Python objects"),
        (checkpoint(), "not one written by numpy.savez"),
    ],
    ids=["name", "none", "dtype", "rank", "layout", "pickle", "checkpoint"],
)
def test_wrong_arrays(refusal, folder, content, message):
    (folder / "in.npz").write_bytes(content)
    assert message in refusal(RUN)


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.savez_compressed(file, **{NAME: IMAGE}),
        lambda file: np.savez(file, np.asfortranarray(IMAGE)),
        lambda file: np.save(file, IMAGE.astype(">f4")),
    ],
)
def test_other_ways_to_save_the_same_array(folder, save):
    assert main(RUN.split()) == 0
    expected = dict(np.load(folder / "out.npz"))
    (folder / "out.npz").unlink()
    with (folder / "in.npz").open("wb") as file:
        save(file)
    assert main(RUN.split()) == 0
    np.testing.assert_equal(dict(np.load(folder / "out.npz")), expected)


def test_a_library_that_links_into_a_download_cache(folder):
    (folder / "model.so").rename(folder / "4d7a21")
    (folder / "model.so").symlink_to("4d7a21")
    assert main(RUN.split()) == 0
    assert np.load(folder / "out.npz")["file"].shape == (2, 32)


def test_bfloat16_as_numpy_saves_it(tmp_path):
    np.savez(tmp_path / "in.npz", x=np.array([1.5, -2], ml_dtypes.bfloat16))
    arrays = read_inputs(tmp_path / "in.npz", [TensorSpec("x", "bfloat16", (2,))])
    assert arrays["x"].tolist() == [1.5, -2]


def test_a_symbolic_size_is_the_same_in_every_input():
    specs = [TensorSpec("a", "float32", ("N", 2)), TensorSpec("b", "float32", ("N", "W"))]
    with pytest.raises(ValueError, match="N is 3 elsewhere"):
        check_inputs(specs, {"a": random_array(3, 2), "b": random_array(4, 2)})
    assert complete_shapes(specs, {"b": (5, 7)}) == {"a": (5, 2), "b": (5, 7)}
    with pytest.raises(ValueError, match="--shape b=N,W"):
        complete_shapes(specs, {})


def test_version_1_of_the_manifest_is_read_for_ever(folder, library):
    stored = (
        b'{"version": 1, "generation": "relay", "tvm_version": "0.19.0", "device": "rocm", '
        b'"architecture": "gfx90a", "convolutions": 2, "added_later": 0, "outputs": [], '
        b'"inputs": [{"name": "x", "dtype": "float16", "shape": ["N", 3]}]}'
    )
    start = library.index(b'{"version": 1')
    end = library.index(b"\0", start)
    path = folder / "model.so"
    path.write_bytes(library[:start] + stored.ljust(end - start) + library[end:])
    assert dataclasses.astuple(manifest.read_manifest(path)) == (
        *("relay", "0.19.0", "rocm", "gfx90a", 2, (("x", "float16", ("N", 3)),), ()),
        *(False, "auto", "miopen", (), "miopen", 0, (), ("", "", "", "", "", 0, {}), ()),
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'{"version": 1', b'{"version": 3', "made by a newer tvm-miopen-fix"),
        (b'"generation": "relax"', b'"generation": "relay"', "(Relay), which the installed TVM"),
    ],
)
def test_a_library_from_another_installation(refusal, folder, library, old, new, message):
    (folder / "model.so").write_bytes(library.replace(old, new))
    append_checksum(folder / "model.so")
    assert message in refusal(RUN)


def test_no_rpc_server(refusal):
    with socket.socket() as ours:  # Bound but not listening, so nobody else can have the port.
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        assert f"Cannot reach an RPC server at {address}" in refusal(f"{RUN} --rpc {address}")


@pytest.mark.parametrize(
    "text", ["a=b:0=1,3,8", " a=b:0 = 1, 3, 8 ", "a=b:0=1x3X8", "a=b:0=[1 3 8]", "a=b:0=(1,3,8,)"]
)
def test_spellings_of_a_shape(text):
    assert options.named_shape(text) == ("a=b:0", (1, 3, 8))


@pytest.mark.parametrize(
    ("parse", "text"),
    [(options.named_shape, t) for t in ("1,3", "x=", "x=0,3", "x=-1,3", "x=1,,3", "x=1.5", "x=N,3")]
    + [(options.address, t) for t in ("box", "9090", ":9090", "box:70000", "http://box:9090")]
    + [(options.count, t) for t in ("0", "-1", "many")],
)
def test_malformed_options_are_quoted(parse, text):
    with pytest.raises(argparse.ArgumentTypeError, match=text):
        parse(text)


def test_repeated_shapes_form_sets():
    given = [("a", (1,)), ("a", (2,)), ("b", (3,)), ("a", (4,)), ("b", (5,))]
    assert options.shape_sets(given) == [
        {"a": (1,), "b": (3,)},
        {"a": (2,), "b": (5,)},
        {"a": (4,), "b": (5,)},
    ]
