"""What happens before and after each of Relay's compilers, at any level of optimisation."""

import functools
import inspect
import json
from collections.abc import Callable
from typing import Any

from tvm.relay.backend.vm import VMCompiler
from tvm.relay.build_module import BuildModule
from tvm.target import Target

from . import arithmetic, half_precision
from .hooks import rewritten
from .index_guards import checking_indices


def install() -> None:
    for compiler, compile_name in ((BuildModule, "build"), (VMCompiler, "lower")):
        for name in (compile_name, "optimize"):
            setattr(compiler, name, _after_our_passes(getattr(compiler, name)))
    BuildModule.build = _with_distinct_names(BuildModule.build)


def _after_our_passes(method: Callable[..., object]) -> Callable[..., object]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def run(*args: object, **kwargs: object) -> object:
        bound = signature.bind(*args, **kwargs)
        targets = Target.canon_multi_target(bound.arguments.get("target") or Target.current())
        if (gpu := next((t for t in targets or () if t.kind.name == "rocm"), None)) is None:
            return method(*args, **kwargs)
        with arithmetic.as_written():
            bound.arguments["mod"] = half_precision.widen(rewritten(bound.arguments["mod"]), gpu)
            with checking_indices(bound.arguments["mod"]):
                return method(*bound.args, **bound.kwargs)

    return run


def _with_distinct_names(build: Callable[..., Any]) -> Callable[..., object]:
    """Relay names its weights p0, p1 and so on, even where an input has that name already."""

    @functools.wraps(build)
    def run(*args: object, **kwargs: object) -> object:
        graph_json, library, weights = build(*args, **kwargs)
        if graph_json is None:  # Only the graph executor finds weights by name.
            return graph_json, library, weights
        graph = json.loads(graph_json)
        arguments = [graph["nodes"][index] for index in graph["arg_nodes"]]
        names = [node["name"] for node in arguments]
        clashing = [
            n for i, n in enumerate(arguments) if n["name"] in weights and n["name"] in names[:i]
        ]
        for node in clashing:  # The inputs come first, so these are the weights.
            value = weights.pop(node["name"])
            while node["name"] in names:
                node["name"] += "_"
            weights[node["name"]] = value
        if clashing:
            graph_json = json.dumps(graph, ensure_ascii=False)  # TVM cannot read \u escapes.
        return graph_json, library, weights

    return run
