"""Streams and pooled memory on today's TVM."""

from contextlib import contextmanager

import tvm


@contextmanager
def new_stream(device):
    """Makes a new stream the thread's current one."""
    stream = device.create_raw_stream()
    device.set_raw_stream(stream)
    try:
        yield stream
    finally:
        device.free_raw_stream(stream)


def clear_pool():
    tvm.get_global_func("vm.builtin.memory_manager.clear")()
