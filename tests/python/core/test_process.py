"""The core in its process: no ROCm, an unwritable home, fork and exit."""

import itertools
import os
import sys
import threading
from ctypes import byref, c_int
from pathlib import Path

import pytest

import tvm_miopen_fix as fix
from core.driver import Conv, Tensor, hip, softmax_forward
from core.scenario import ONLY_DIRECT, in_new_process


def call_with_no_gpu():
    x = Tensor((3,), address=4096)
    with pytest.raises(RuntimeError) as error:
        softmax_forward(x, x, 0)
    with pytest.raises(ValueError, match="nothing has run"):
        fix.save_plans("never written")
    return str(error.value)


@pytest.mark.parametrize(
    "options", [{"on_host": True}, {"sim_options": ["--devices", "0"]}], ids=str
)
def test_a_machine_without_rocm_or_a_gpu_gets_a_cure(tmp_path, options):
    env = {"HIP_VISIBLE_DEVICES": "-1"}
    error = in_new_process(call_with_no_gpu, home=tmp_path, env=env, **options).value
    assert "HIP could not be loaded" in error or "hipGetDevice" in error
    assert "tvm-miopen doctor" in error


def run_two_workloads():
    Conv().run().check()
    Conv(stride=2).run().check()
    (folder,) = Path(os.environ["TMPDIR"]).glob("tvm-miopen-*")
    assert list(folder.glob("*.ukdb"))
    return str(folder), folder.stat().st_mode & 0o777


def test_an_unwritable_home_gives_one_warning_and_a_private_folder(tmp_path):
    home = tmp_path / "not a folder"  # Unlike permissions, this stops root too.
    home.touch()
    env = {
        "HOME": home,
        "TMPDIR": tmp_path,
        "MIOPEN_USER_DB_PATH": None,
        "MIOPEN_CUSTOM_CACHE_DIR": None,
    }
    outcome = in_new_process(run_two_workloads, home=tmp_path, env=env)
    folder, mode = outcome.value
    (warning,) = outcome.warnings
    assert str(home) in warning and folder in warning and "MIOPEN_USER_DB_PATH" in warning
    assert mode == 0o700
    assert not Path(folder).exists()


def fork_after_use():
    conv = Conv().run().check()
    if os.fork() == 0:
        for call in (conv.run, fix.stats):
            with pytest.raises(RuntimeError, match=r"after fork.*spawn"):
                call()
        sys.exit(42)
    _, status = os.wait()
    conv.run().check()
    return os.waitstatus_to_exitcode(status)


def fork_before_use():
    fix.configure(search="fast")
    if os.fork() == 0:
        Conv().run().check()
        sys.exit(42)
    return os.waitstatus_to_exitcode(os.wait()[1])


@pytest.mark.parametrize("scenario", [fork_after_use, fork_before_use])
def test_a_forked_child_works_only_if_its_parent_had_not_used_the_gpu(tmp_path, scenario):
    assert in_new_process(scenario, home=tmp_path).value == 42


def exit_while_threads_work():
    started = threading.Barrier(5)

    def work(index):
        conv = Conv().run()
        started.wait()
        for width in itertools.count(7):
            (Conv(x=(1, 2, 6, width)) if index == 0 else conv).run()

    for index in range(4):
        threading.Thread(target=work, args=(index,), daemon=True).start()
    started.wait()


def test_exit_is_clean_with_threads_still_at_work(tmp_path):
    assert in_new_process(exit_while_threads_work, home=tmp_path, env=ONLY_DIRECT).log == ""


def test_the_device_comes_from_the_tensors_and_the_callers_is_put_back():
    hip().call("hipSetDevice", 1)
    conv = Conv()
    hip().call("hipSetDevice", 0)
    for tensor in (conv.x, conv.w, conv.y):
        tensor.dl.device_id = 1
    conv.run()
    current = c_int(-1)
    hip().call("hipGetDevice", byref(current))
    assert current.value == 0
    hip().call("hipSetDevice", 1)
    conv.check()
    hip().call("hipSetDevice", 0)
