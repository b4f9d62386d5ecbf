"""The bug itself: TVM's own runtime trusts an algorithm number that was chosen elsewhere."""

import numpy as np
import pytest

from support.processes import cold_miopen, run_python
from support.relay_models import random, run_on_cpu, small_network

EXPORT = """
    import sys
    from support.relay_models import build, small_network

    target = "rocm -mcpu=gfx1102 -thread_warp_size=32 -libs=miopen,rocblas"
    build(small_network(), target).export_library(sys.argv[1])
    assert "tvm_miopen_fix" not in sys.modules
"""
RUN = """
    import sys
    import numpy as np
    import tvm
    from support.relay_models import random, run

    if "fixed" in sys.argv:
        import tvm_miopen_fix
    np.save(sys.argv[2], run(tvm.runtime.load_module(sys.argv[1]), random(1, 3, 8, 8)))
"""


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    """Runs a library that unmodified TVM built where Direct won, on a machine where GEMM wins."""
    folder = tmp_path_factory.mktemp("stale")
    library, output = folder / "model.so", folder / "y.npy"
    run_python(EXPORT, library, env={"MIOPEN_DEBUG_CONV_GEMM": 0, **cold_miopen(folder / "build")})
    assert b"tvm_miopen_fix" not in library.read_bytes()

    def deploy(*words):
        output.unlink(missing_ok=True)
        env = cold_miopen(folder / "deploy")
        return run_python(RUN, library, output, *words, env=env, check=False), output

    first, _ = deploy()  # With an empty find-db, Find prepares every algorithm.
    assert first.returncode == 0, first.stderr
    return deploy


def test_tvms_own_runtime_fails_on_a_warm_find_db(deploy):
    result, _ = deploy()
    assert result.returncode != 0
    assert "No invoker was registered" in result.stderr


def test_importing_the_package_runs_the_same_library(deploy):
    result, output = deploy("fixed")
    assert result.returncode == 0, result.stderr
    expected = run_on_cpu(small_network(), random(1, 3, 8, 8))
    np.testing.assert_allclose(np.load(output), expected, rtol=1e-4, atol=1e-6)
