"""The version is stated once, and shown alike everywhere."""

import re
from importlib import metadata

import tvm_miopen_fix
from support.processes import REPOSITORY, TVM_MIOPEN, run


def test_the_command_the_package_and_the_changelog_agree():
    version = tvm_miopen_fix.__version__
    assert run([TVM_MIOPEN, "--version"]).stdout == f"tvm-miopen {version}\n"
    assert metadata.version("tvm-miopen-fix") == version
    assert re.findall(r"^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text(), re.M)[0] == version
