"""Commands that are stopped by a signal, or whose RPC server fails them."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import psutil
import pytest

from support.onnx_models import parse_model, random_array
from support.processes import TVM_MIOPEN
from support.signals import allow_ctrl_c
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.options import CompileOptions

MODEL = parse_model("(float[4] x) => (float[4] y) { y = Relu(x) }")

# Serves on the loopback interface. Its worker takes the given signal in the middle of a call.
SERVER = """
import os, sys, tvm
from tvm import rpc

def fail_at_upload(number=int(sys.argv[1])):
    register = getattr(tvm, "register_global_func", None) or tvm.register_func
    register("tvm.rpc.server.upload", lambda *_: os.kill(os.getpid(), number), override=True)

server = rpc.Server("127.0.0.1", port=29300, port_end=29400, server_init_callback=fail_at_upload)
print(server.port, flush=True)
sys.stdin.read()
server.terminate()
"""


@pytest.mark.parametrize(
    ("number", "to_group", "moment"),
    [
        (signal.SIGINT, True, "Compiling kernels"),  # A terminal signals the children too.
        (signal.SIGINT, True, "linking"),
        (signal.SIGTERM, False, "linking"),
    ],
)
def test_a_stopped_compile_is_quiet_and_leaves_nothing(tmp_path, number, to_group, moment):
    onnx.save(MODEL, tmp_path / "model.onnx")
    (tmp_path / "model.so").write_text("the former library")
    (tmp_path / "tmp").mkdir()
    linker = tmp_path / "compile-tools/bin/ld.lld"  # The real one is too quick to be caught.
    linker.parent.mkdir(parents=True)
    linker.write_text('#!/bin/sh\n[ "$1" = --version ] && echo LLD 19 || exec sleep 60\n')
    linker.chmod(0o755)
    before = set(tmp_path.rglob("*"))
    with subprocess.Popen(
        [TVM_MIOPEN, "compile", "model.onnx", "-o", "model.so"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "tmp"), "TVM_MIOPEN_CACHE_DIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=allow_ctrl_c,
    ) as command:
        step = "Writing the library" if moment == "linking" else moment
        assert any(line.startswith(step) for line in command.stderr)
        children = []
        while moment == "linking" and not children and command.poll() is None:
            time.sleep(0.002)
            children = psutil.Process(command.pid).children(recursive=True)
        (os.killpg if to_group else os.kill)(command.pid, number)
        said = command.stderr.read()
    assert (command.returncode, said) == (128 + number, "")
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / "model.so").read_text() == "the former library"
    assert [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE] == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("rpc")
    build_library(MODEL, path / "model.so", CompileOptions(device="cpu"))
    np.save(path / "x.npy", random_array(4))
    return path


@pytest.fixture
def failure(folder, monkeypatch, capsys):
    def run(port, seconds):
        monkeypatch.chdir(folder)
        rpc = f"--rpc 127.0.0.1:{port} --rpc-timeout {seconds}"
        assert main(f"run model.so --inputs x.npy --outputs y.npz {rpc}".split()) == 1
        return capsys.readouterr().err

    return run


def test_a_port_that_is_not_tvms(failure):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        said = failure(port, 0.5)
    assert f"127.0.0.1:{port} did not answer as TVM's RPC server within 0.5 seconds" in said
    assert "busy with another client, wait for it with --rpc-timeout" in said


@pytest.mark.parametrize(("flag", "seconds"), [("", 20), ("--rpc-timeout 900", 900)])
def test_the_flag_sets_how_long_a_busy_server_is_waited_for(folder, monkeypatch, flag, seconds):
    limits = []

    def expiring_soon(limit, action, timer=threading.Timer):
        limits.append(limit)
        return timer(0.5, action)

    monkeypatch.setattr(threading, "Timer", expiring_soon)
    monkeypatch.chdir(folder)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        rpc = f"--rpc 127.0.0.1:{busy.getsockname()[1]} {flag}"
        assert main(f"run model.so --inputs x.npy --outputs y.npz {rpc}".split()) == 1
    assert limits == [seconds]


@pytest.mark.parametrize(
    ("number", "seconds", "message"),
    [
        (signal.SIGKILL, 60, "Lost the connection to the RPC server at 127.0.0.1"),
        (signal.SIGSTOP, 8, "gave no answer for 8 seconds"),
    ],
)
def test_a_worker_that_dies_or_hangs(failure, number, seconds, message):
    command = [sys.executable, "-c", SERVER, str(int(number))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            assert message in failure(int(server.stdout.readline()), seconds)
        finally:
            for worker in psutil.Process(server.pid).children(recursive=True):
                worker.kill()
