"""The path of GPU tensors, as far as a PyTorch for the CPU can take it."""

import ctypes
from types import SimpleNamespace

import torch

from support import hip_calls
from support.torch_backend import assert_matches, compiled
from support.torch_networks import conv_norm, randomised
from tvm_miopen_fix import sim
from tvm_miopen_fix.interop.pytorch.compiled import CompiledGraph


def in_gpu_memory(tensor):
    """Returns a tensor whose address is on the simulated GPU. The host cannot read it."""
    address = hip_calls.upload(tensor.detach().numpy()).value
    memory = (ctypes.c_char * tensor.nbytes).from_address(address)
    return torch.frombuffer(memory, dtype=tensor.dtype).view(tensor.shape)


def test_a_call_is_queued_on_the_current_stream_and_copies_no_weight(monkeypatch):
    module, x, calls = randomised(conv_norm(3, 4, 1)), torch.randn(2, 3, 5, 4), []
    call = CompiledGraph.__call__
    monkeypatch.setattr(CompiledGraph, "__call__", lambda *args: calls.append(args) or call(*args))
    expected = assert_matches(compiled(module, dynamic=True), module, x)

    graph, *arguments = calls[0]
    arguments = [in_gpu_memory(each) if torch.is_tensor(each) else each for each in arguments]
    outputs = [in_gpu_memory(torch.zeros_like(expected)) for _ in range(3)]
    stream = hip_calls.create("hipStreamCreateWithFlags", hip_calls.NON_BLOCKING)
    current = SimpleNamespace(cuda_stream=stream.value)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    monkeypatch.setattr(torch, "empty", lambda shape, **_: outputs.pop().view(shape))
    while outputs:
        before = sim.counters()
        (result,) = graph._run_on_gpu(arguments)
    added = {name: count - before[name] for name, count in sim.counters().items()}
    assert (added["synchronisations"], added["allocations"], added["host_bytes_copied"]) == (
        0,
        0,
        0,
    )
    assert added["bytes_copied"] == x.nbytes + expected.nbytes

    hip_calls.call("hipStreamSynchronize", stream)
    values = hip_calls.download(ctypes.c_void_p(result.data_ptr()), result.numel())
    torch.testing.assert_close(torch.from_numpy(values).view(result.shape), expected)
