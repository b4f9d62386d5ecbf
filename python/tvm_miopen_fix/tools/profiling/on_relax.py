"""Profiles a library on the virtual machine of TVM 0.25 and later, in the process with the GPU."""

import json
import time
from collections import Counter
from dataclasses import asdict

import tvm
from tvm.runtime.vm import VirtualMachine, VMInstrumentReturnKind

from ...library.signature import TensorSpec
from ...tvm_compat.types import Device, PackedFunction, RuntimeModule
from ..array_files import sample_inputs
from .calls import Operand, measured

_KINDS = {"tvm_miopen_fix.conv.forward": "convolution", "tvm_miopen_fix.matmul": "matrix product"}
_Key = tuple[str, tuple[Operand, ...], tuple[int, ...]]  # The name, tensors and settings.


def profile(module: RuntimeModule, device_kind: str, inputs: str, runs: int) -> str:
    """A packed function, so that it also serves over RPC.

    `inputs` is JSON of each input's name, type and shape. So is the result, of a list of `Call`.
    """
    specs = [TensorSpec(name, dtype, tuple(shape)) for name, dtype, shape in json.loads(inputs)]
    arrays = sample_inputs(specs, {name: shape for name, _, shape in json.loads(inputs)})
    device = tvm.device(device_kind, 0)
    counts: Counter[_Key] = Counter()
    seconds: dict[_Key, float] = {}

    def after_each_call(
        function: PackedFunction, name: str, before: bool, _: object, *arguments: object
    ) -> int:
        tensors = [x for x in arguments if isinstance(x, tvm.runtime.Tensor)]
        is_bookkeeping = name.startswith(("vm.", "relax.", "shape_func"))
        if not before and not is_bookkeeping and any(x.device == device for x in tensors):
            operands = tuple((str(x.dtype), tuple(map(int, x.shape))) for x in tensors)
            key = (name, operands, tuple(x for x in arguments if isinstance(x, int)))
            counts[key] += 1
            if key not in seconds:
                seconds[key] = _time_calls(function, arguments, device, runs)
        return int(VMInstrumentReturnKind.NO_OP)

    machine = VirtualMachine(module, device)
    machine.set_instrument(after_each_call)
    machine["main"](*(tvm.runtime.tensor(array, device) for array in arrays.values()))
    device.sync()
    calls = (
        measured(_KINDS.get(key[0], "kernel"), key[0], key[1], count, seconds[key])
        for key, count in counts.items()
    )
    return json.dumps(list(map(asdict, calls)))


def _time_calls(
    function: PackedFunction, arguments: tuple[object, ...], device: Device, runs: int
) -> float:
    """Back to back, so that each launch overlaps the call before it, as in an inference."""
    device.sync()
    start = time.perf_counter()
    for _ in range(runs):
        function(*arguments)
    device.sync()
    return (time.perf_counter() - start) / runs
