"""The plain target string, on whichever GPU is or is not there."""

import numpy as np
import pytest
import tvm
from tvm import relay
from tvm.target import Target

import tvm_miopen_fix
from support.forms import reference
from support.processes import run_python
from support.relay_models import PLAIN_TARGET, build, random, run


def test_the_architecture_is_that_of_the_device():
    assert Target(PLAIN_TARGET).mcpu == "gfx1102"


@pytest.mark.parametrize(
    ("flags", "lanes"),
    [
        ("-mcpu=gfx1102", 32),
        ("-mcpu=gfx1030 -thread_warp_size=64", 32),
        ("-mcpu=gfx1102 -mattr=+wavefrontsize64", 64),
        ("-mcpu=gfx90a -thread_warp_size=32", 64),
    ],
)
def test_the_wavefront_is_corrected_and_the_rest_kept(flags, lanes):
    given = Target(f"{PLAIN_TARGET} {flags}", host="llvm -mcpu=znver3")
    used = Target.canon_target(given)
    assert used.thread_warp_size == lanes
    assert (used.mcpu, used.libs, used.host.mcpu) == (given.mcpu, given.libs, "znver3")


def test_tvms_own_reductions_are_right_on_rdna():
    x = random(3, 200)
    softmax = relay.nn.softmax(relay.var("x", shape=x.shape))
    y = run(build(softmax, "rocm"), x)
    np.testing.assert_allclose(y, np.exp(reference.log_softmax(x, 1)), rtol=1e-4)


def test_other_targets_keep_tvms_rules():
    x = relay.var("x", shape=(1, 8, 8, 4))
    y = relay.nn.conv2d_transpose(x, relay.const(random(4, 6, 3, 3)), data_layout="NHWC")
    with tvm_miopen_fix.offload_report() as decisions:
        optimised, _ = relay.optimize(tvm.IRModule.from_expr(y), "rocm -libs=rocblas")
    assert "transpose(" in str(optimised).replace("conv2d_transpose", "")
    assert decisions == []


def test_without_a_gpu_the_flag_is_named_and_then_enough():
    source = """
        import pytest
        import tvm_miopen_fix
        from support.relay_models import PLAIN_TARGET, build, small_network

        import tvm
        assert tvm.target.Target("rocm").kind.name == "rocm"
        with pytest.raises(tvm_miopen_fix.errors.SetupError, match="no AMD GPU.*-mcpu="):
            build(small_network())
        build(small_network(), f"{PLAIN_TARGET} -mcpu=gfx90a")
    """
    run_python(source, sim_options=["--devices", "0"])


def test_a_library_for_another_gpu_names_both(tmp_path):
    y = relay.nn.relu(relay.var("x", shape=(8,)))
    build(y, f"{PLAIN_TARGET} -mcpu=gfx90a").export_library(tmp_path / "model.so")
    with pytest.raises(RuntimeError, match=r"gfx90a.*gfx1102.*-mcpu=gfx1102"):
        tvm.runtime.load_module(str(tmp_path / "model.so"))


def test_the_package_imports_outside_the_simulator():
    source = """
        import tvm_miopen_fix, tvm
        assert not tvm.rocm().exist and tvm.get_global_func("tvm_miopen_fix.conv.forward")
    """
    assert run_python(source, on_host=True).stderr == ""


def test_a_broken_tvm_is_a_warning(tmp_path):
    (tmp_path / "tvm/relay").mkdir(parents=True)
    (tmp_path / "tvm/relay/__init__.py").touch()
    (tmp_path / "tvm/__init__.py").write_text("raise OSError('libtvm.so is gone')")
    result = run_python("import tvm_miopen_fix", cwd=tmp_path)
    assert "not active in TVM: libtvm.so is gone" in result.stderr
