"""C++ programs on today's TVM, built with the CMake package and run with no Python."""

import re

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support.cmake import configure
from support.damage import with_page_zeroed
from support.onnx_models import parse_model, random_array, two_layer_model
from support.processes import run
from support.released import released_library
from tvm_miopen_fix.compiler.building import build_library

NAME = "serving/image:0"
IMAGE = random_array(2, 3, 8, 8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("example")
    model = two_layer_model("N")
    model.doc_string = "Any text: \0\n\N{GRINNING FACE}字"  # The manifest holds it.
    build_library(model, path / "model.so")
    IMAGE.tofile(path / "x.bin")
    return path


def example(programs, folder, *arguments, **options):
    return run(
        [programs / "example/run_session", *arguments], sim_options=[], cwd=folder, **options
    )


def test_the_example_runs_a_library_by_its_input_names(programs, folder):
    printed = example(programs, folder, "model.so", f"{NAME}=x.bin").stdout
    assert printed == "output_0.bin: /head/[red]features\noutput_1.bin: file\n"
    expected = ReferenceEvaluator(two_layer_model("N")).run(None, {NAME: IMAGE})
    for index, wanted in enumerate(expected):
        actual = np.fromfile(folder / f"output_{index}.bin", "float32")
        np.testing.assert_allclose(actual, wanted.ravel(), rtol=1e-4, atol=1e-5)
    linked = run(["ldd", programs / "example/run_session"], on_host=True).stdout
    assert "libtvm_runtime" in linked and "libpython" not in linked and "compiler" not in linked


@pytest.mark.parametrize(
    ("library", "message"),
    [("none.so", "does not exist"), ("x.bin", "is not a library"), ("short.so", "is cut short")],
)
def test_a_bad_library_is_named(programs, folder, library, message):
    (folder / "short.so").write_bytes((folder / "model.so").read_bytes()[:5000])
    result = example(programs, folder, library, f"{NAME}=x.bin", check=False)
    assert result.returncode == 1 and f"{library} {message}" in result.stderr


def test_a_library_with_a_page_zeroed_or_its_end_cut_is_refused(programs, folder):
    data = (folder / "model.so").read_bytes()
    zeroed = [with_page_zeroed(data, at) for at in (4096, len(data) // 2, len(data) - 1)]
    for damaged in (*zeroed, data[:-1], data[:-12] + bytes(12), data[:-4096]):
        (folder / "bad.so").write_bytes(damaged)
        result = example(programs, folder, "bad.so", f"{NAME}=x.bin", check=False)
        assert result.returncode == 1 and "bad.so is cut short or damaged" in result.stderr


def test_threads_graphs_a_replaced_file_and_mistakes(programs, tmp_path):
    for factor in (2, 3):
        graph = "(float[N, 1, 1, 2] x) => (float[N, 1, 1, 2] y) { y = Conv(x, w) }"
        model = parse_model(graph, w=np.full((1, 1, 1, 1), factor, "float32"))
        build_library(model, tmp_path / f"{factor}.so")
    result = run([programs / "serve", "2.so", "3.so"], sim_options=["--interleave"], cwd=tmp_path)
    takes = "float32 [N, 1, 1, 2]"
    assert result.stdout.splitlines() == [
        "right: 200",
        "mode: graph",
        "by default: ordinary",
        "new and old: 3 2",
        "twice: 4",
        f"ValueError: The model has no input 'image'. It has 'x' {takes}.",
        f"ValueError: No tensor was given for input 'x' {takes}.",
        f"ValueError: Input 'x' is float32 [1, 1, 2, 1], but the model takes {takes}.",
        f"ValueError: Input 'x' is int32 [1, 1, 1, 2], but the model takes {takes}.",
        "ValueError: The session is closed.",
    ]


def test_a_failed_check_of_sizes_is_told_in_our_words_alone(programs, tmp_path):
    graph = "(float[N] x) => (float[?, 2] y) { y = Reshape(x, pairs) }"
    build_library(parse_model(graph, pairs=np.array([-1, 2])), tmp_path / "new.so")
    (tmp_path / "old.so").write_bytes(released_library("size_check"))
    random_array(3).tofile(tmp_path / "x.bin")
    for library in ("new.so", "old.so"):
        said = example(programs, tmp_path, library, "x=x.bin", check=False).stderr
        assert re.fullmatch(r"[\w:]*:? ?Reshape 'y' cannot reshape [^~]* is not true\.\n", said)


def test_cmake_says_that_tvm_is_missing(tmp_path):
    result = configure(tmp_path, f"-DTVM_PACKAGES_DIR={tmp_path}", check=False)
    assert result.returncode == 1 and "needs TVM 0.25 to 0.27" in " ".join(result.stderr.split())
