"""Device memory is out of the host's reach, belongs to one device, and can run out."""

import signal
from ctypes import c_size_t, c_void_p

import numpy as np
import pytest

from support import hip_calls as hip
from support.processes import run_python
from tvm_miopen_fix import sim


@pytest.mark.parametrize(
    "mistake",
    [
        "ctypes.string_at(data, 4)",
        "hip.launch(hip.kernel('add_one'), data, data, threads=64, groups=17)",
    ],
    ids=["host reads", "kernel runs past the end"],
)
def test_a_stray_access_faults(mistake):
    result = run_python(
        f"""
        import ctypes
        from support import hip_calls as hip
        data = hip.allocate(4096)
        print("allocated", flush=True)
        {mistake}
        hip.call("hipDeviceSynchronize")
        """,
        check=False,
    )
    assert (result.stdout, result.returncode) == ("allocated\n", -signal.SIGSEGV)


def test_new_memory_is_not_zero():
    assert np.isnan(hip.download(hip.allocate(16), 4)).all()


def test_a_copy_out_of_bounds_is_an_error():
    data = hip.allocate(16)
    with pytest.raises(hip.HipError, match="16 bytes at offset 4 of an allocation of 16"):
        hip.download(c_void_p(data.value + 4), 4)
    with pytest.raises(hip.HipError, match="out of bounds"):
        hip.call("hipMemsetAsync", data, 0, c_size_t(17), None)


def test_a_kernel_refuses_memory_of_another_device():
    hip.call("hipSetDevice", 1)
    foreign = hip.allocate(16)
    hip.call("hipSetDevice", 0)
    with pytest.raises(hip.HipError, match="runs on device 0 but was given memory of device 1"):
        hip.launch(hip.kernel("add_one"), foreign, hip.allocate(16))


def test_a_kernel_refuses_host_and_freed_memory():
    add_one, host = hip.kernel("add_one"), np.zeros(4, "float32")
    output, freed = hip.allocate(16), hip.allocate(16)
    hip.call("hipFree", freed)
    for pointer in (c_void_p(host.ctypes.data), freed):
        with pytest.raises(hip.HipError, match="host or freed memory"):
            hip.launch(add_one, pointer, output)


def test_the_chosen_allocation_fails_once():
    sim.fail_allocation(2)
    hip.allocate(16)
    with pytest.raises(hip.HipError, match="OutOfMemory"):
        hip.allocate(16)
    hip.allocate(16)


def test_each_device_has_its_own_memory_limit():
    result = run_python(
        """
        from support import hip_calls as hip
        hip.allocate(600_000)
        hip.call("hipSetDevice", 1)
        hip.call("hipFree", hip.allocate(600_000))
        hip.allocate(600_000)
        print("fits")
        hip.allocate(600_000)
        """,
        sim_options=["--devices", "2", "--memory", " 1 mib"],
        check=False,
    )
    assert result.stdout == "fits\n"
    assert "hipErrorOutOfMemory" in result.stderr
