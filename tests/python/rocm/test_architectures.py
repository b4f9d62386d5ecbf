"""Names of architectures, and real AMDGPU code for those that LLVM may not take."""

import pytest

from support.processes import run_python
from tvm_miopen_fix.rocm import architectures, compile_tools
from tvm_miopen_fix.rocm.families import family_of


@pytest.mark.parametrize(
    ("typed", "isa", "lanes", "version"),
    [
        ("gfx90a:sramecc+:xnack-", 9010, 64, 5),
        ("gfx1102", 11002, 32, 5),
        ("gfx9-4-generic", 9400, 64, 6),
        ("gfx10-3-generic", 10300, 32, 6),
        (" GFX11-Generic", 11000, 32, 6),
    ],
)
def test_what_follows_from_a_name(typed, isa, lanes, version):
    assert architectures.isa_version(typed) == isa
    assert family_of(typed).lanes == lanes
    assert compile_tools.code_object_version(typed) == version


@pytest.mark.parametrize("typed", ["gfx11", "generic", "gfx1100-generic", "gfx1100,gfx942"])
def test_other_names_are_refused(typed):
    with pytest.raises(ValueError, match="is not an AMD GPU architecture"):
        architectures.normalise(typed)


def test_a_generic_target_compiles_and_one_that_llvm_lacks_is_an_error(tmp_path):
    run_python(
        """
        import os, pytest, tvm, tvm_miopen_fix
        from support.relax_models import module

        def build(target):
            body = lambda x: tvm.relax.op.sum(tvm.relax.op.atan(x), axis=1)
            return tvm.compile(module(body, (2, 100)), target)

        build(tvm_miopen_fix.target("gfx11-generic")).export_library("generic.so")
        with pytest.raises(ValueError, match="does not know the architecture gfx1990.*gfx1"):
            tvm_miopen_fix.target("gfx1990")
        with pytest.raises(ValueError, match="does not know the architecture gfx1990"):
            build(tvm.target.Target({"kind": "rocm", "mcpu": "gfx1990"}))
        os.environ["TVM_MIOPEN_CODE_OBJECT_VERSION"] = "5"
        with pytest.raises(ValueError, match="gfx11-generic needs version 6"):
            build(tvm_miopen_fix.target("gfx11-generic"))
        """,
        cwd=tmp_path,
        on_host=True,
    )
    content = (tmp_path / "generic.so").read_bytes()
    assert compile_tools.version_of(content[content.index(b"\x7fELF\x02\x01\x01\x40") :]) == 6

    # The simulator runs no AMDGPU code, so the most that shows is whose refusal comes.
    result = run_python(
        """
        import pytest, tvm, tvm_miopen_fix
        library = tvm.runtime.load_module("generic.so")
        for device in map(tvm.rocm, (0, 1)):
            x = tvm.runtime.empty((2, 100), "float32", device)
            with pytest.raises(RuntimeError) as error:
                tvm.relax.VirtualMachine(library, device)["main"](x)
            print(repr(str(error.value)))
        """,
        cwd=tmp_path,
        sim_options=["--arch", "gfx1151,gfx1030"],
    )
    in_family, outside = result.stdout.splitlines()
    assert "hipModuleLoadData" in in_family
    assert "compiled for gfx11-generic, but rocm:1 is a gfx1030" in outside
