"""The back end `tvm_miopen` of `torch.compile`, which PyTorch finds by its entry point."""

import functools
import logging
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import torch
from torch import fx
from torch._dynamo.exc import RestartAnalysis
from torch._dynamo.symbolic_convert import InstructionTranslator

from ...errors import ModelError, SetupError
from ...library.options import MODEL_OPTIONS, CompileOptions
from ...rocm.architectures import device_architecture
from ...serving.engine import GraphOptions
from ...tvm_compat.errors import summarise
from ...tvm_compat.releases import RELAY, installed_generation
from .first_call import checked_once
from .partition import partition
from .refusals import refuse_side_effects
from .requirements import require_torch
from .tracing import Function, Traced, compile_as_aten

_GRAPH_OPTIONS = ("max_graphs", "replay")

_log = logging.getLogger(__name__)
# The reasons that were given so far, for each call of `torch.compile`.
_reasons = weakref.WeakKeyDictionary[object, set[str]]()


def compile_graph(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Function:
    """Compiles one of Dynamo's graphs, or leaves it to PyTorch with a warning.

    `mode` has no effect: all that Inductor's modes ask for is done wherever it is safe.
    """
    options = _checked(options or {})
    said = _reasons.setdefault(InstructionTranslator.current_tx().output.compiler_fn, set())
    give_up = functools.partial(_warn_once, said)
    try:
        _require_gpu()
        compiled = compile_as_aten(module, examples, functools.partial(_compile, options, give_up))
    except RestartAnalysis:  # Dynamo then traces again, with a Python float as a constant.
        raise
    except Exception as error:
        _log.info("A graph runs in PyTorch", exc_info=True)
        give_up(str(error) if isinstance(error, SetupError) else summarise(error))
        return cast(Function, module.forward)

    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except ModelError as error:  # It refuses these inputs, and has changed nothing.
            give_up(str(error))
            return module.forward(*arguments)

    return call


def _compile(
    options: Mapping[str, Any], give_up: Callable[[str], None], traced: Traced
) -> Function:
    from .compiled import CompiledGraph  # It imports ONNX, which may be missing.

    refuse_side_effects(traced.module)
    parts = partition(traced.module)
    if not parts.computed:
        return cast(Function, traced.module)
    with (
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),  # The graph has its casts already.
        torch.autocast("cuda", enabled=False),
    ):
        compiled = CompiledGraph(traced, parts, options)
    return checked_once(compiled, traced.module, bool(options.get("fp16")), give_up)


def _checked(options: Mapping[str, Any]) -> Mapping[str, Any]:
    known = (*MODEL_OPTIONS, *_GRAPH_OPTIONS)
    if unknown := [name for name in options if name not in known]:
        raise ValueError(f"tvm_miopen has no option {unknown[0]!r}. It has {', '.join(known)}.")
    CompileOptions(**{name: options[name] for name in MODEL_OPTIONS if name in options})
    GraphOptions(**{name: options[name] for name in _GRAPH_OPTIONS if name in options})
    return options


def _require_gpu() -> None:
    require_torch()
    if installed_generation() is RELAY:
        raise SetupError("The back end needs TVM 0.25 or later, and this TVM has Relay.")
    if device_architecture() is None:
        raise SetupError("There is no AMD GPU here. `tvm-miopen doctor` says why.")


def _warn_once(said: set[str], reason: str) -> None:
    if reason not in said:
        said.add(reason)
        warnings.warn(f"tvm_miopen leaves a graph to PyTorch. {reason}", stacklevel=1)
