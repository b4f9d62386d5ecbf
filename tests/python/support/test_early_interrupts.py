"""Ctrl-C while the package is being imported."""

import sys

import pytest

from support.processes import TVM_MIOPEN, run
from support.signals import allow_ctrl_c

PRESSES_CTRL_C = """
import signal, sys

def press(event, arguments):
    if event == "import" and arguments[0] == "tvm_miopen_fix.control":
        signal.raise_signal(signal.SIGINT)

sys.addaudithook(press)
"""


@pytest.fixture
def interrupted(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(PRESSES_CTRL_C)
    options = {"env": {"PYTHONPATH": tmp_path}, "preexec_fn": allow_ctrl_c}
    return lambda *command: run(command, on_host=True, check=False, **options)


@pytest.mark.parametrize("command", [[TVM_MIOPEN], [sys.executable, "-m", "tvm_miopen_fix"]])
def test_the_command_ends_quietly(interrupted, command):
    result = interrupted(*command, "compile", "--help")
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")


def test_another_program_gets_its_exception(interrupted):
    assert "KeyboardInterrupt" in interrupted(sys.executable, "-c", "import tvm_miopen_fix").stderr
