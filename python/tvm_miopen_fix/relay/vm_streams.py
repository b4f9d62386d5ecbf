"""Keeps Relay's virtual machines on different streams from using each other's memory.

Their pool takes a block back while its kernels are still queued, and this TVM has no hook for
another allocator. So they take turns, and one on a stream of its own waits for its work.
"""

import ctypes
import functools
import threading
from collections.abc import Callable

import tvm
from tvm.runtime.vm import VirtualMachine

from ..tvm_compat.types import Device
from .runtime import STREAM_FUNCTION

_turns: dict[int, threading.RLock] = {}  # By GPU, like the pools.


def install() -> None:
    current_stream = tvm.get_global_func(STREAM_FUNCTION)
    set_up = VirtualMachine._setup_device

    @functools.wraps(set_up)
    def set_up_in_turns(machine: object, dev: Device | list[Device], memory_cfg: object) -> None:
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
    call: Callable[..., object],
    device: Device,
    current_stream: Callable[[], int],
    *arguments: object,
) -> object:
    with _turns.setdefault(device.device_id, threading.RLock()):
        stream = current_stream()
        if not stream:
            return call(*arguments)
        device.sync()  # For the machines on the null stream, which do not wait.
        try:
            return call(*arguments)
        finally:
            device.sync(ctypes.c_void_p(stream))
