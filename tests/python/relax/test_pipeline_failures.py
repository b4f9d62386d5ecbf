"""When our pipeline cannot run, compiling stops. TVM would go on without MIOpen."""

import sys
import types

import pytest
import tvm

import tvm_miopen_fix
from support.processes import run_python
from support.relax_models import module, nn
from tvm_miopen_fix.errors import SetupError

RELU = module(nn.relu, (8,))


@pytest.mark.parametrize("error", [ValueError, AttributeError])
def test_an_error_while_importing_the_pipeline_reaches_the_user(monkeypatch, error):
    class Broken(types.ModuleType):
        @property
        def library_pipeline(self):
            raise error("broken")

    name = "tvm_miopen_fix.relax.pipeline"
    monkeypatch.setitem(sys.modules, name, Broken(name))
    with pytest.raises((SetupError, ImportError), match=r"broken|library_pipeline"):
        tvm.compile(RELU, tvm_miopen_fix.target())


def test_an_unsupported_tvm_is_named_by_target_and_by_compile(monkeypatch):
    target = tvm_miopen_fix.target()
    monkeypatch.setattr(tvm, "__version__", "0.28.0")
    with pytest.raises(SetupError, match=r"this is TVM 0\.28\.0"):
        tvm_miopen_fix.target("gfx1100")
    with pytest.raises(SetupError, match=r"this is TVM 0\.28\.0"):
        tvm.compile(RELU, target)


def test_a_library_that_did_not_load_in_import_tvm_stops_compiling():
    source = """
        import pathlib, pytest
        from tvm_miopen_fix.errors import SetupError
        from tvm_miopen_fix.relax import backend
        backend.LIBRARY_DIR = pathlib.Path("/nonexistent")
        with pytest.warns(match="Failed to autoload"):
            import tvm
        from support.relax_models import module, nn
        target = tvm.target.Target({"kind": "rocm", "mcpu": "gfx1102", "libs": ["miopen"]})
        with pytest.raises(SetupError, match="does not load into TVM"):
            tvm.compile(module(nn.relu, (8,)), target)
    """
    run_python(source)
