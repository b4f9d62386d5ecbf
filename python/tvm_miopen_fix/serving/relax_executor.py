"""Runs a library on the virtual machine of TVM 0.25 and later."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tvm

from ..support.arrays import Array

_ENTRY = "main"


def to_device(array: Array, device: Any) -> Any:
    return tvm.runtime.tensor(array, device)


def to_numpy(tensor: Any) -> Array:
    return np.asarray(tensor.numpy())


class _VirtualMachine:
    """Uses the stateful calls, since tuples cannot travel over RPC."""

    def __init__(self, module: Any, device: Any) -> None:
        from tvm.runtime.vm import VirtualMachine

        self._device = device
        self._machine = VirtualMachine(module, device)

    def set_inputs(self, arrays: Mapping[str, Array]) -> None:
        self._inputs = [to_device(array, self._device) for array in arrays.values()]
        self._machine.set_input(_ENTRY, *self._inputs)

    def launch(self) -> None:
        self._machine.invoke_stateful(_ENTRY)

    def time_launches(self, count: int) -> list[float]:
        timer = self._machine.time_evaluator("invoke_stateful", self._device, 1, count)
        return list(timer(_ENTRY).results)

    def outputs(self) -> list[Array]:
        results = self._machine.get_outputs(_ENTRY)
        return list(map(to_numpy, results if isinstance(results, tuple) else [results]))


def load(module: Any, device: Any) -> _VirtualMachine:
    return _VirtualMachine(module, device)
