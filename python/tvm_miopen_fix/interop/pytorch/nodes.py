"""Small questions about the nodes of an ATen graph."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import fx

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: fx.Node) -> Any:
    """Returns the fake tensor or the symbolic number that stands for a node's result."""
    return node.meta.get("val")


def arguments_of(module: fx.GraphModule) -> list[fx.Node]:
    return list(module.graph.find_nodes(op="placeholder"))


def calls_in(module: fx.GraphModule) -> Iterator[fx.Node]:
    """Yields the calls of a graph, and of its branches."""
    for part in module.modules():
        if isinstance(part, fx.GraphModule):
            yield from (node for node in part.graph.nodes if node.op == "call_function")


def named_arguments(node: fx.Node) -> dict[str, Any]:
    """Returns all arguments of an ATen operator by name, with fakes for those that are computed."""
    parameters = node.target._schema.arguments
    args, kwargs = fx.node.map_arg((node.args, node.kwargs), value_of)
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False))
    return {each.name: each.default_value for each in parameters} | given | dict(kwargs)


def leading_to(ends: Iterable[fx.Node], passes: Callable[[fx.Node], bool]) -> set[fx.Node]:
    """Returns the ends, and what they are made from. It looks behind the nodes that pass."""
    found: set[fx.Node] = set()
    unvisited = list(ends)
    while unvisited:
        if (node := unvisited.pop()) not in found:
            found.add(node)
            unvisited += node.all_input_nodes if passes(node) else []
    return found
