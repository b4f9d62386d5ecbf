import os

import pytest

from support.cmake import configure
from support.processes import run


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    configure(folder, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror")
    run(["cmake", "--build", folder, "-j", os.cpu_count()], on_host=True)
    return folder
