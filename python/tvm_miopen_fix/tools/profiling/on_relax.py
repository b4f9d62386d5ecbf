"""Profiles a library on the virtual machine of TVM 0.25 and later, in the process with the GPU."""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import tvm
from tvm.runtime.vm import VirtualMachine, VMInstrumentReturnKind

from ...control import stats
from ...library.calls import ATTENTION, CONVOLUTION, KERNEL, PRODUCT, CallNote
from ...library.signature import TensorSpec
from ...offload.convolution import CONV_FUNCTION
from ...offload.products import LAYER_FUNCTION, MATMUL_FUNCTION
from ...offload.report import plain_sizes
from ...tvm_compat.types import Device, PackedFunction, RuntimeModule
from ..array_files import sample_inputs
from .calls import Nodes, Operand, measured

_KINDS = {CONV_FUNCTION: CONVOLUTION, MATMUL_FUNCTION: PRODUCT}
_LAYER_KINDS = {"conv": CONVOLUTION, "matmul": PRODUCT, "attention": ATTENTION}
_BOOKKEEPING = ("vm.", "relax.", "shape_func", "tvm_miopen_fix.")
_Key = tuple[str, str, tuple[Operand, ...], tuple[object, ...]]  # Kind, name, tensors, settings.


@dataclass
class _Row:
    seconds: float
    launches: int | None = None
    flop: int | None = None
    calls: int = 0
    nodes: list[Nodes] = field(default_factory=list)


def profile(module: RuntimeModule, device_kind: str, inputs: str, notes: str, runs: int) -> str:
    """A packed function, so that it also serves over RPC.

    `inputs` is JSON of each input's name, type and shape. So is `notes`, of the manifest's `calls`,
    and the result, of a list of `Call`.
    """
    specs = [TensorSpec(name, dtype, tuple(shape)) for name, dtype, shape in json.loads(inputs)]
    arrays = sample_inputs(specs, {name: shape for name, _, shape in json.loads(inputs)})
    device = tvm.device(device_kind, 0)
    profiler = _Profiler(list(map(CallNote.parse, json.loads(notes))), device, runs)
    machine = VirtualMachine(module, device)
    machine.set_instrument(profiler.around_each_call)
    machine["main"](*(tvm.runtime.tensor(array, device) for array in arrays.values()))
    device.sync()
    calls = (
        measured(*key[:3], row.calls, row.seconds, row.nodes, row.launches, row.flop)
        for key, row in profiler.rows.items()
    )
    return json.dumps(list(map(asdict, calls)))


class _Profiler:
    def __init__(self, notes: Sequence[CallNote], device: Device, runs: int) -> None:
        self.rows: dict[_Key, _Row] = {}
        self._device, self._runs = device, runs
        # Each branch is a function, so a function makes all its calls, and in the order listed.
        listed = defaultdict[tuple[str, str], list[CallNote]](list)
        for note in notes:
            listed[note.caller, note.callee].append(note)
        self._notes = {ends: itertools.cycle(each) for ends, each in listed.items()}
        self._callers = ["main"]

    def around_each_call(
        self, function: PackedFunction, name: str, before: bool, _: object, *arguments: object
    ) -> int:
        if before:
            self._callers.append(name)
        else:
            self._callers.pop()
            notes = self._notes.get((self._callers[-1], name))
            if notes or (not self._notes and self._does_work(name, arguments)):
                self._count(function, name, arguments, next(notes) if notes else None)
        return int(VMInstrumentReturnKind.NO_OP)

    def _does_work(self, name: str, arguments: tuple[object, ...]) -> bool:
        """Guesses it, for a library that does not list its calls."""
        if name.startswith(_BOOKKEEPING) and name not in (*_KINDS, LAYER_FUNCTION):
            return False
        return any(
            isinstance(x, tvm.runtime.Tensor) and x.device == self._device for x in arguments
        )

    def _count(
        self,
        function: PackedFunction,
        name: str,
        arguments: tuple[object, ...],
        note: CallNote | None,
    ) -> None:
        key = _key(name, arguments, note.kind if note else _KINDS.get(name, KERNEL))
        if (row := self.rows.get(key)) is None:
            row = self.rows[key] = _Row(_time_calls(function, arguments, self._device, self._runs))
            if note:
                row.launches, row.flop = _launches(note, arguments), note.flop_for(arguments)
        row.calls += 1
        if note:
            row.nodes.append(note.nodes)


def _key(function: str, arguments: tuple[object, ...], kind: str) -> _Key:
    """What tells a call from the others. A layer goes by its description, whoever runs it."""
    if function != LAYER_FUNCTION:
        settings = tuple(x for x in arguments if isinstance(x, int))
        return kind, function, _operands(arguments), settings
    layer, given = _layer_of(arguments)
    factors, results = layer["operands"], [result["argument"] for result in layer["results"]]
    others = [i for i in range(layer["flags"], len(given)) if i not in (*factors, *results)]
    operands = _operands(given[i] for i in (*factors, *others, *results))
    return _LAYER_KINDS[layer["operator"]], plain_sizes(layer["name"]), operands, (layer["key"],)


def _launches(note: CallNote, arguments: tuple[object, ...]) -> int:
    """A library's call counts as one. Where it has won a layer's contest, the epilogue follows."""
    if note.callee != LAYER_FUNCTION:
        return note.launches
    layer, given = _layer_of(arguments)
    sizes = [list(shape) for _, shape in _operands(given[i] for i in layer["operands"])]
    contests = [contest for contest in stats()["contests"] if contest["key"] == layer["key"]]
    nearest = max(contests, key=lambda c: (c["sizes"] == sizes, c["calls"]), default=None)
    if nearest is None or nearest["winner"] in layer["tilings"]:
        return note.launches
    return 2 if layer["epilogue"] else 1


def _layer_of(arguments: tuple[object, ...]) -> tuple[dict[str, Any], tuple[object, ...]]:
    """Returns the description in a call of a layer, and the arguments that it counts."""
    layer = json.loads(str(arguments[0]))
    functions = 2 if layer["epilogue"] or layer["operator"] == "attention" else 1
    return layer, arguments[1 + functions :]


def _operands(arguments: Iterable[object]) -> tuple[Operand, ...]:
    tensors = (x for x in arguments if isinstance(x, tvm.runtime.Tensor))
    return tuple((str(x.dtype), tuple(map(int, x.shape))) for x in tensors)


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
