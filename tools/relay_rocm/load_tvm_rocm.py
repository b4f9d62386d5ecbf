"""Makes the TVM in .venv-relay behave, on the simulator, like one built with ROCm.

That TVM comes without ROCm. `make setup` builds the missing runtime from the sources in its wheel,
with TVM's own MIOpen module and its bug, and has Python import this file at start-up.
"""

import ctypes
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


class _AfterTvmImport:
    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name, path) if name == "tvm" else None
        if spec is None or spec.loader is None:
            return None
        import_tvm = spec.loader.exec_module

        def import_with_rocm(tvm):
            import_tvm(tvm)
            # TVM_LIBRARY_PATH may have named a build that has ROCm already.
            if tvm.get_global_func("device_api.rocm", allow_missing=True) is None:
                ctypes.CDLL(str(Path(__file__).with_name("libtvm_rocm.so")), ctypes.RTLD_GLOBAL)
                _install_simulator_codegen()

        spec.loader.exec_module = import_with_rocm
        return spec


def _install_simulator_codegen():
    # Under another name, since importing the package by its own would apply the fix.
    alias = ModuleType("tvm_miopen_fix_without_hooks")
    alias.__path__ = find_spec("tvm_miopen_fix").submodule_search_locations
    sys.modules[alias.__name__] = alias
    import_module(".sim", alias.__name__).install_codegen()


if "TVM_MIOPEN_SIM_ARCH" in os.environ:
    sys.meta_path.insert(0, _AfterTvmImport())
