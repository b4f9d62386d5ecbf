"""Real AMDGPU code, compiled outside the simulator with no GPU."""

import struct

import pytest
import tvm

import tvm_miopen_fix
from support.processes import run_python
from support.relax_models import load, module, nn, random

# The architecture's number in an ELF header, from LLVM's AMDGPU guide.
MACHINES = {
    "gfx908": 0x30,
    "gfx90a": 0x3F,
    "gfx942": 0x4C,
    "gfx1030": 0x36,
    "gfx1100": 0x41,
    "gfx1102": 0x47,
    "gfx1200": 0x48,
    "gfx1201": 0x4E,
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    result = run_python(
        """
        import os, sys, tvm, tvm_miopen_fix
        from support.relax_models import kernel_source, module, nn
        assert not tvm.rocm().exist

        def export(name, arch, body, dtype="float32"):
            mod = module(body, (2, 100), dtype=dtype)
            executable = tvm.compile(mod, tvm_miopen_fix.target(arch))
            executable.export_library(f"{name}.so")
            open(f"{name}.s", "w").write(kernel_source(executable, "asm"))

        for arch in sys.argv[1:]:
            export(arch, arch, lambda x: tvm.relax.op.sum(tvm.relax.op.atan(x), axis=1))
        export("float64", "gfx942", nn.softmax, "float64")
        os.environ["TVM_MIOPEN_CODE_OBJECT_VERSION"] = " V6 "
        export("version6", "gfx1102", nn.relu)
        """,
        *MACHINES,
        cwd=folder,
        on_host=True,
    )
    assert "maximum number of threads" not in result.stderr  # TVM would say so for each kernel.
    return folder


def version_and_machine(library):
    content = library.read_bytes()
    start = content.index(b"\x7fELF\x02\x01\x01\x40")  # An ELF file for AMD's HSA.
    (flags,) = struct.unpack_from("<I", content, start + 48)
    return content[start + 8] + 2, flags & 0xFF


@pytest.mark.parametrize("arch", MACHINES)
def test_code_object_is_version_5_and_agrees_with_its_target(libraries, arch):
    assert version_and_machine(libraries / f"{arch}.so") == (5, MACHINES[arch])
    assembly = (libraries / f"{arch}.s").read_text()
    assert f".wavefront_size: {tvm_miopen_fix.target(arch).attrs['thread_warp_size']}" in assembly
    assert ".max_flat_workgroup_size: 256" in assembly


def test_float64_softmax_compiles(libraries):
    assert version_and_machine(libraries / "float64.so") == (5, MACHINES["gfx942"])


def test_version_6_on_request(libraries):
    assert version_and_machine(libraries / "version6.so") == (6, MACHINES["gfx1102"])


def run_library(path):
    return load(tvm.runtime.load_module(str(path)), tvm.rocm())(random(2, 100))


def test_amd_code_for_another_architecture_names_both_and_the_flag(libraries):
    with pytest.raises(RuntimeError, match=r"for gfx90a, but rocm:0 is a gfx1102.*--arch gfx1102"):
        run_library(libraries / "gfx90a.so")


def test_simulated_code_for_another_architecture_names_both_and_the_flag(tmp_path):
    executable = tvm.compile(module(nn.relu, (2, 100)), tvm_miopen_fix.target("gfx1100"))
    executable.export_library(str(tmp_path / "model.so"))
    with pytest.raises(RuntimeError, match=r"for gfx1100, but rocm:0 is a gfx1102.*--arch gfx1102"):
        run_library(tmp_path / "model.so")


def test_amd_code_on_the_simulator_is_a_clear_error(libraries):
    with pytest.raises(RuntimeError, match="for a real AMD GPU"):
        run_library(libraries / "gfx1102.so")


def test_simulated_code_that_hip_refuses_is_a_clear_error(tmp_path):
    path = tmp_path / "model.so"
    tvm.compile(module(nn.relu, (2, 100)), tvm_miopen_fix.target()).export_library(str(path))
    # Without this mark the simulated HIP refuses the CPU's code, as the real one does.
    path.write_bytes(path.read_bytes().replace(b"hipsim_target", b"hipsim_absent"))
    with pytest.raises(RuntimeError, match=r"compiled under `tvm-miopen sim`.*outside it"):
        run_library(path)


def test_tvm_with_its_own_runtime_and_no_gpu_refuses_more_than_256_threads():
    result = run_python(
        """
        import tvm, tvm_ffi
        from support.relax_models import module, nn
        tvm_ffi.remove_global_func("tvm_miopen_fix.rocm.assume_thread_limit")  # Ours has it.
        for threads in (256, 512):
            target = {"kind": "rocm", "mcpu": "gfx90a", "max_num_threads": threads}
            tvm.compile(module(nn.relu, (8,)), tvm.target.Target(target))
            print(threads)
        """,
        on_host=True,
        check=False,
    )
    assert result.stdout == "256\n"
    assert "512 threads in a block, but kernels compiled here can have 256" in result.stderr
