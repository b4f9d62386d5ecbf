import importlib.util
import os
from pathlib import Path

import pytest

from core import driver
from support.processes import REPOSITORY, run
from tvm_miopen_fix.support.paths import LIBRARY_DIR


@pytest.fixture(scope="session", autouse=True)
def operators_for_ctypes(tmp_path_factory):
    library = tmp_path_factory.mktemp("core") / "liboperators.so"
    dlpack = Path(importlib.util.find_spec("tvm_ffi").origin).with_name("include")
    source = Path(__file__).with_name("operators_for_ctypes.cc")
    compile_options = ["-std=c++17", "-fPIC", "-shared", f"-I{dlpack}", f"-I{REPOSITORY}/src"]
    link_options = [f"-L{LIBRARY_DIR}", f"-Wl,-rpath,{LIBRARY_DIR}", "-ltvm_miopen_core"]
    run(["g++", *compile_options, source, "-o", library, *link_options], on_host=True)
    os.environ[driver.LIBRARY_VARIABLE] = str(library)
