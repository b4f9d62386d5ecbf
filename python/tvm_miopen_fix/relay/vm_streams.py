"""Makes up for the memory pools of Relay's TVM, which has no hook for another allocator.

They take a block back while its kernels are still queued, so work on another stream must wait.
And the pool of the virtual machines keeps a block of every size, so it is emptied now and then.
"""

import ctypes
import functools
import threading
from collections.abc import Callable

import tvm
from tvm.contrib.graph_executor import GraphModule
from tvm.runtime.vm import VirtualMachine

from ..tvm_compat.types import Device, PackedFunction

_CLEAR = "vm.builtin.memory_manager.clear"  # From TVM 0.15.


def install() -> None:
    set_up, set_stream = VirtualMachine._setup_device, tvm.runtime.Device.set_raw_stream
    run_graph = GraphModule.run

    @functools.wraps(set_up)
    def set_up_in_turns(machine: object, dev: Device | list[Device], memory_cfg: object) -> None:
        devices = list(dev) if isinstance(dev, list | tuple) else [dev]
        gpus = [device for device in devices if _is_gpu(device)]
        if gpus and memory_cfg is None and not tvm.get_global_func(_CLEAR, allow_missing=True):
            memory_cfg = dict.fromkeys(gpus, VirtualMachine.NAIVE_ALLOCATOR)
        set_up(machine, dev, memory_cfg)
        for gpu in gpus:
            allocator = memory_cfg.get(gpu) if isinstance(memory_cfg, dict) else memory_cfg
            if allocator not in ("naive", VirtualMachine.NAIVE_ALLOCATOR):
                pool = _pools.setdefault(gpu.device_id, _Pool(gpu))
                for name in ("_invoke", "_invoke_stateful"):
                    setattr(machine, name, functools.partial(pool.run, getattr(machine, name)))

    @functools.wraps(set_stream)
    def set_stream_in_order(device: Device, stream: object) -> None:
        """Kernels take scratch memory from a pool of the thread's, with every executor."""
        set_stream(device, stream)
        if _is_gpu(device):
            earlier = _last_streams.by_gpu.get(device.device_id, 0)
            current = _last_streams.by_gpu[device.device_id] = _function("stream.current")()
            if earlier != current:
                _function("stream.follow")(device.device_id, earlier)

    @functools.wraps(run_graph)
    def run_and_mark(graph: GraphModule, /, **inputs: object) -> None:
        try:
            run_graph(graph, **inputs)
        finally:
            _function("stream.mark_run")()

    GraphModule.run = run_and_mark
    VirtualMachine._setup_device = set_up_in_turns
    tvm.runtime.Device.set_raw_stream = set_stream_in_order


class _Pool:
    """The pool that the virtual machines on one GPU share."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._turn = threading.RLock()
        # Since it was emptied. TVM does not tell its size, so this is the fall in free memory.
        self._growth = self._largest_growth = 0

    def run(self, call: Callable[..., object], *arguments: object) -> object:
        """Runs a machine in its turn. On a stream of its own, it waits for its work."""
        with self._turn:
            self._empty_if_overgrown()
            free_before = self._free_bytes()
            stream = _function("stream.current")()
            if stream:
                self._device.sync()  # For the machines on the null stream, which do not wait.
            try:
                return call(*arguments)
            finally:
                if stream:
                    self._device.sync(ctypes.c_void_p(stream))
                growth = max(free_before - self._free_bytes(), 0)
                self._growth += growth
                self._largest_growth = max(self._largest_growth, growth)

    def _empty_if_overgrown(self) -> None:
        if self._growth > 2 * self._largest_growth:
            if clear := tvm.get_global_func(_CLEAR, allow_missing=True):
                clear()
            self._growth = self._largest_growth = 0

    def _free_bytes(self) -> int:
        return int(_function("free_memory")(self._device.device_id))


class _LastStreams(threading.local):
    """The stream that this thread chose last on each GPU. TVM remembers only one for all."""

    def __init__(self) -> None:
        self.by_gpu: dict[int, int] = {}


_pools: dict[int, _Pool] = {}  # By GPU.
_last_streams = _LastStreams()


def _is_gpu(device: object) -> bool:
    return isinstance(device, tvm.runtime.Device) and device.device_type == device.kDLROCM


@functools.cache
def _function(name: str) -> PackedFunction:
    function: PackedFunction = tvm.get_global_func(f"tvm_miopen_fix.{name}")
    return function
