"""On Relax, a library is made with the linker alone."""

import io
import re

import numpy as np
import onnx
import pytest
from elftools.elf.elffile import ELFFile
from onnx.reference import ReferenceEvaluator

from support.onnx_models import parse_model, random_array, two_layer_model
from support.processes import TVM_MIOPEN, run
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.checksum import is_intact
from tvm_miopen_fix.library.options import CompileOptions
from tvm_miopen_fix.rocm import compile_tools
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

pytestmark = pytest.mark.skipif(installed_generation() is RELAY, reason="Relay needs a compiler")

NO_KERNEL = parse_model("(float[2] x) => (float[2] y) { y = Identity(x) }")
AMDGPU_HEADER = re.compile(rb"\x7fELF\x02\x01\x01\x40.{10}\xe0\0.{28}(.)", re.DOTALL)
MACHINES = {"gfx1030": b"\x36", "gfx942": b"\x4c"}


@pytest.mark.parametrize(
    ("model", "names", "code"),
    [
        (two_layer_model(), "gfx1030", ["gfx1030"]),
        (parse_model("(float[N] x) => (float[N] y) { y = Exp(x) }"), "gfx1030,gfx942", MACHINES),
        (NO_KERNEL, "gfx1030", []),
    ],
    ids=["layers", "several", "no kernel"],
)
def test_real_code_needs_no_program_on_the_path(tmp_path, model, names, code):
    onnx.save(model, tmp_path / "model.onnx")
    nothing = {"PATH": tmp_path, "CXX": None, "CC": None}
    command = [TVM_MIOPEN, "compile", "model.onnx", "--arch", names, "-o", "model.so"]
    run(command, env=nothing, cwd=tmp_path, on_host=True)
    data = (tmp_path / "model.so").read_bytes()
    assert set(AMDGPU_HEADER.findall(data)) == {MACHINES[name] for name in code}
    library = ELFFile(io.BytesIO(data))
    (stack,) = library.iter_segments("PT_GNU_STACK")
    assert stack["p_flags"] == 6  # Read and write, but not execute.
    table_end = library["e_shoff"] + library["e_shnum"] * library["e_shentsize"]
    assert table_end == len(data) - 12 and is_intact(tmp_path / "model.so")


@pytest.mark.parametrize("has_lld", [True, False])
def test_host_code_finds_the_c_library_and_the_helpers_for_float16(tmp_path, monkeypatch, has_lld):
    assert compile_tools.find_linker(5)
    if not has_lld:
        monkeypatch.setattr(compile_tools, "find_linker", lambda version: None)
    model = parse_model(
        """(double[5] x) => (float16[5] h, float[5] y) {
            h = Cast<to = 10>(x) f = Cast<to = 1>(h) e = Exp(f) y = Sin(e) }"""
    )
    build_library(model, tmp_path / "model.so", CompileOptions(device="cpu"))
    assert (b"Linker: LLD" in (tmp_path / "model.so").read_bytes()) == has_lld
    inputs = {"x": random_array(5).astype("float64")}
    with Session(tmp_path / "model.so") as session:
        outputs = session.run(inputs).values()
    for actual, expected in zip(outputs, ReferenceEvaluator(model).run(None, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("names", ["gfx1102", "gfx942,gfx1102"])
def test_a_model_with_no_kernel_runs(tmp_path, names):
    build_library(NO_KERNEL, tmp_path / "model.so", CompileOptions(names))
    with Session(tmp_path / "model.so") as session:
        assert session.run({"x": np.array([1, 2], "float32")})["y"].tolist() == [1, 2]
