"""Keeps Relay's virtual machines on different streams from using each other's memory.

Their pool takes a block back while its kernels are still queued, and this TVM has no hook for
another allocator. So they take turns, and one on a stream of its own waits for its work.
"""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any

import tvm
from tvm.runtime.vm import VirtualMachine

_turns: dict[int, threading.RLock] = {}  # By GPU, like the pools.


def install() -> None:
    current_stream = tvm.get_global_func("tvm_miopen_fix.stream.current", allow_missing=True)
    if current_stream is None:  # A TVM that was built with release 0.1.0.
        return
    set_up = VirtualMachine._setup_device

    @functools.wraps(set_up)
    def set_up_in_turns(machine: Any, dev: Any, memory_cfg: Any) -> None:
        set_up(machine, dev, memory_cfg)
        for device in dev if isinstance(dev, list | tuple) else [dev]:
            allocator = memory_cfg.get(device) if isinstance(memory_cfg, dict) else memory_cfg
            is_pooled = allocator not in ("naive", VirtualMachine.NAIVE_ALLOCATOR)
            if device.device_type == device.kDLROCM and is_pooled:
                for name in ("_invoke", "_invoke_stateful"):
                    call = getattr(machine, name)
                    setattr(
                        machine, name, functools.partial(_in_turn, call, device, current_stream)
                    )

    VirtualMachine._setup_device = set_up_in_turns


def _in_turn(
    call: Callable[..., Any], device: Any, current_stream: Callable[[], int], *arguments: Any
) -> Any:
    with _turns.setdefault(device.device_id, threading.RLock()):
        stream = current_stream()
        if not stream:
            return call(*arguments)
        device.sync()  # For the machines on the null stream, which do not wait.
        try:
            return call(*arguments)
        finally:
            device.sync(ctypes.c_void_p(stream))
