"""What a Relay TVM with AMDGPU is given to link into kernels that call ROCm's device library."""

from pathlib import Path

import tvm
from tvm import relay

from support.relay_models import build
from tvm_miopen_fix.relay import codegen

BITCODE_FILES = "tvm_callback_rocm_bitcode_path"
LIBRARY = """
target triple = "x86_64-unknown-linux-gnu"
define float @__ocml_sin_f32(float %0) {
  %2 = fmul float %0, %0
  %3 = fadd float %2, %0
  ret float %3
}
"""


def test_our_functions_come_first_and_the_library_gets_its_fences(tmp_path):
    load = tvm.get_global_func("runtime.module.loadfile_ll")
    (tmp_path / "source.ll").write_text(LIBRARY)
    load(str(tmp_path / "source.ll"), "ll").save(str(tmp_path / "ocml.bc"))
    installed, stock_files = map(tvm.get_global_func, ("target.build.rocm", BITCODE_FILES))
    linked = []

    def generate(kernels, target):
        files = list(map(str, tvm.get_global_func(BITCODE_FILES)()))
        load(files[1], "ll")  # LLVM can read it.
        linked.extend(Path(file).read_text() if file.endswith(".ll") else file for file in files)
        return installed(kernels, target)

    switches = [tmp_path / f"oclc_correctly_rounded_sqrt_{state}.bc" for state in ("off", "on")]
    for switch in switches:
        switch.write_bytes((tmp_path / "ocml.bc").read_bytes())
    listed = list(map(str, [tmp_path / "ocml.bc", *switches]))
    tvm.register_func(BITCODE_FILES, lambda: listed, override=True)
    tvm.register_func("target.build.rocm", lambda *a: codegen._generate(generate, *a), True)
    try:
        build(relay.sin(relay.var("x", shape=(8,))))
    finally:
        tvm.register_func("target.build.rocm", installed, override=True)
        tvm.register_func(BITCODE_FILES, stock_files, override=True)
    ours, library, switch, _barriers = linked
    assert switch == str(switches[1])  # The first of the two would count.
    assert "call float @__ocml_sin_f32(" in ours
    assert '%2 = call float asm "", "=v,0"(float %product.2)' in library
