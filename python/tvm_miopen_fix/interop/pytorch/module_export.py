"""Exports a whole module with its weights, for `compile_torch`."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.export import Dim, ExportedProgram, _patches
from torch.export.graph_signature import ConstantArgument
from torch.fx.experimental import _config as shape_settings
from torch.utils import _pytree as pytree

from ...errors import ModelError
from .assumptions import assumptions_of, noting_branches
from .exporting import explaining_export, to_onnx
from .size_checks import add_size_checks


def export_module(
    module: torch.nn.Module, examples: Any, dynamic_shapes: Any
) -> torch.onnx.ONNXProgram:
    """Takes the arguments of `compile_torch`."""
    if not isinstance(module, torch.nn.Module):
        raise ValueError(f"The module is a {type(module).__name__}. Give a torch.nn.Module.")
    module = getattr(module, "_orig_mod", module)  # That of `torch.compile`.
    args, kwargs = _arguments(module, examples)
    if isinstance(dynamic_shapes, Mapping):  # The exporter names the axes by their order.
        names = [*list(inspect.signature(module.forward).parameters)[: len(args)], *kwargs]
        dynamic_shapes = {**dict.fromkeys(names), **dynamic_shapes}
    axes = pytree.tree_map_only(str, lambda _: Dim.DYNAMIC, dynamic_shapes)
    with (
        torch.no_grad(),
        shape_settings.patch(backed_size_oblivious=True),  # Or sizes are taken to be 2 or more.
        _recurrence_of_any_length() if dynamic_shapes else nullcontext(),
        noting_branches() as branches,
    ):
        with explaining_export():
            program = torch.export.export(module, args, kwargs, dynamic_shapes=axes, strict=False)
        translated = to_onnx(program, _names(program), dynamic_shapes)
    if changed := list(translated.exported_program.graph_signature.buffers_to_mutate.values()):
        raise ModelError(
            f"The module changes its buffer {changed[0]!r}, and a library keeps no state. If it "
            "is in training mode, call module.eval()."
        )
    add_size_checks(translated.model, assumptions_of(program, branches))
    return translated


@contextmanager
def _recurrence_of_any_length() -> Iterator[None]:
    """Traces LSTMs and GRUs as loops. Unrolling them would fix their number of steps."""
    operators = torch.ops.aten.lstm.input, torch.ops.aten.gru.input
    with (
        _patches.register_lstm_while_loop_decomposition(),
        _patches.register_gru_while_loop_decomposition(),
    ):
        for operator in operators:
            operator._dispatch_cache.clear()  # It has the way that an earlier export took.
        yield


def _arguments(module: torch.nn.Module, examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(examples, Mapping):
        args, kwargs = (), dict(examples)
    else:
        args, kwargs = tuple(examples) if isinstance(examples, tuple | list) else (examples,), {}
    try:
        inspect.signature(module.forward).bind(*args, **kwargs)
    except TypeError as error:
        raise ValueError(f"example_inputs do not fit the module's forward: {error}.") from error
    return args, kwargs


def _names(program: ExportedProgram) -> list[str]:
    """Returns names for the outputs, by their places in what the module returns."""
    specs = program.graph_signature.output_specs
    structure = program.call_spec.out_spec
    places, _ = pytree.tree_flatten_with_path(structure.unflatten(range(structure.num_leaves)))
    names = []
    for (path, _), spec in zip(places, specs, strict=True):
        if isinstance(spec.arg, ConstantArgument) and spec.arg.value is None:
            continue
        name = "_".join(str(step).strip(".[]'") for step in path)
        is_free = name[:1].isalpha() and name not in program.graph_signature.user_inputs
        names.append(name if is_free else f"output_{name}" if name else "output")
    return names
