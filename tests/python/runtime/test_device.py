"""The ROCm runtime that TVM's wheel lacks."""

import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tvm
from tvm import relax, te

import tvm_miopen_fix
from support.relax_models import assert_close, counted, every_kind_of_call, random
from support.streams import clear_pool, new_stream
from tvm_miopen_fix import sim

GPU = tvm.rocm()


def scheduled(*tensors):
    """Compiles a function with one kernel for each stage."""
    schedule = tvm.s_tir.Schedule(te.create_prim_func(list(tensors)))
    for block in schedule.get_child_blocks(schedule.get_sblock("root")):
        schedule.bind(*schedule.get_loops(block), "blockIdx.x")
    return tvm.compile(schedule.mod, tvm_miopen_fix.target())["main"]


@pytest.fixture(scope="module")
def reverse_and_add():
    """Two kernels, with a workspace between them."""
    x = te.placeholder((512,), "float32")
    reverse = te.compute(x.shape, lambda i: x[511 - i], name="reverse")
    return scheduled(x, te.compute(x.shape, lambda i: reverse[i] + x[i], name="add"))


def test_attributes():
    assert [tvm.rocm(index).exist for index in range(3)] == [True, True, False]
    assert (GPU.warp_size, GPU.max_threads_per_block, GPU.compute_version) == (32, 1024, "11.0")
    assert GPU.max_thread_dimensions == [1024, 1024, 1024]
    assert GPU.max_shared_memory_per_block == 65536
    assert GPU.device_name == "Simulated AMD GPU"
    assert GPU.api_version // 10_000_000 == int(os.environ["TVM_MIOPEN_SIM_ROCM"][0])
    before = GPU.available_global_memory
    tensor = tvm.runtime.empty((1 << 20,), "int8", GPU)
    assert GPU.total_global_memory >= before >= GPU.available_global_memory + tensor.shape[0]
    assert tvm.target.Target.from_device(GPU).attrs["mcpu"] == "gfx1102"


@pytest.mark.parametrize("size", [0, 5])
def test_copies_between_all_kinds_of_memory(size):
    tensor = tvm.runtime.tensor(random(size))
    pinned = tvm.device(11, 0)
    for device in (GPU, GPU, tvm.rocm(1), pinned, pinned, GPU, tvm.cpu()):
        tensor = tensor.copyto(tvm.runtime.empty((size,), "float32", device))
    assert_close(tensor.numpy(), random(size), 0)


def test_view_is_copied_from_its_offset():
    view = tvm.runtime.tensor(random(8), GPU)._create_view((4,), relative_byte_offset=8)
    assert_close(view.numpy(), random(8)[2:6], 0)


def test_memory_is_given_back():
    assert counted("bytes_in_use", lambda: tvm.runtime.empty((1 << 20,), "int8", GPU)) == 0


def test_failed_allocation_is_a_clear_error_and_the_next_works():
    clear_pool()
    sim.fail_allocation()
    with pytest.raises(RuntimeError, match="rocm:0 is out of memory: 4096 more bytes"):
        tvm.runtime.empty((1024,), "float32", GPU)
    assert_close(tvm.runtime.tensor(random(4), GPU).numpy(), random(4), 0)


def test_scalar_arguments_of_mixed_sizes_reach_a_kernel():
    scalars = [te.var(name, name) for name in ("int32", "float64", "float32", "int64")]
    y = te.compute((1,), lambda _: sum(scalar.astype("float64") for scalar in scalars))
    result = tvm.runtime.empty((1,), "float64", GPU)
    scheduled(*scalars, y)(-3, 0.125, 0.5, 1 << 40, result)
    assert result.numpy()[0] == (1 << 40) - 2.375


def test_copies_follow_the_current_stream(reverse_and_add):
    x = random(512)
    source, result = tvm.runtime.tensor(x, GPU), tvm.runtime.empty(x.shape, "float32", GPU)
    with new_stream(GPU):
        reverse_and_add(source, result)
        assert_close(result.copyto(tvm.rocm(1)).numpy(), x + x[::-1])


def test_each_stream_has_its_own_workspace(reverse_and_add):
    x, y = (tvm.runtime.empty((512,), "float32", GPU) for _ in range(2))
    reverse_and_add(x, y)
    assert counted("allocations", lambda: reverse_and_add(x, y)) == 0
    before = sim.counters()["bytes_in_use"]
    with new_stream(GPU):
        assert counted("allocations", lambda: reverse_and_add(x, y)) == 1
    assert sim.counters()["bytes_in_use"] == before


def test_one_stream_can_wait_for_another(reverse_and_add):
    x = random(512)
    tensors = [tvm.runtime.tensor(x, GPU) for _ in range(3)]
    with new_stream(GPU) as first:
        reverse_and_add(tensors[0], tensors[1])
        with new_stream(GPU) as second:
            tvm.get_global_func("runtime.Device_StreamSyncFromTo")(GPU, first, second)
            reverse_and_add(tensors[1], tensors[2])
            assert_close(tensors[2].numpy(), 2 * (x + x[::-1]))


def test_threads_share_a_library_across_devices_and_streams():
    executable = tvm.compile(every_kind_of_call(), tvm_miopen_fix.target()).jit()

    def work(seed):
        device, x = tvm.rocm(seed % 2), random(1, 2, 3, 3, seed=seed)
        expected = np.maximum(np.einsum("oi,nihw->nohw", random(2, 2, 1, 1)[..., 0, 0], x), 0) @ x
        main = relax.VirtualMachine(executable, device)["main"]
        with new_stream(device):
            for _ in range(20):
                assert_close(main(tvm.runtime.tensor(x, device)).numpy(), expected)

    with ThreadPoolExecutor(6) as pool:
        assert counted("module_loads", lambda: list(pool.map(work, range(6)))) >= 2


def test_warm_inference_neither_waits_nor_allocates():
    main = relax.VirtualMachine(tvm.compile(every_kind_of_call(), tvm_miopen_fix.target()), GPU)[
        "main"
    ]
    x = tvm.runtime.tensor(random(1, 2, 3, 3), GPU)
    main(x)
    for counter in ("synchronisations", "allocations", "module_loads"):
        assert counted(counter, lambda: main(x)) == 0


@pytest.mark.parametrize(
    "saved", [b"", b"\xff" * 64, struct.pack("<Q5sQ", 5, b"hsaco", 1 << 60) + bytes(100)]
)
def test_damaged_module_is_refused(saved):
    with pytest.raises(ValueError, match="kernels are damaged"):
        tvm.get_global_func("ffi.Module.load_from_bytes.hip")(saved)
