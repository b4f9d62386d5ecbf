"""Counts the work that loops and branches multiply, so that too much is refused early."""

from collections.abc import Iterator
from contextlib import contextmanager

import onnx_ir

from ..onnx.limits import MOST_ADDED_NODES, refuse_excess, require_steps


class Unrolling:
    def __init__(self) -> None:
        self._repeats = 1  # How often the enclosing loops run the present body, at least.
        self._added = 0
        self._seen: set[onnx_ir.Graph] = set()

    @contextmanager
    def repeating(self, label: str, steps: int) -> Iterator[None]:
        """Encloses one step of a loop that has at least so many."""
        outer = self._repeats
        require_steps(label, outer * steps, "steps, with the loops around it")
        self._repeats = outer * steps
        try:
            yield
        finally:
            self._repeats = outer

    def count(self, graph: onnx_ir.Graph, label: str) -> None:
        """To be called whenever a graph is converted, with the label of the node that has it."""
        self._added += len(graph) if graph in self._seen else 0
        self._seen.add(graph)
        if (added := max(self._added, len(graph) * (self._repeats - 1))) > MOST_ADDED_NODES:
            request = f"brings the nodes that unrolling adds to {added:,}"
            refuse_excess(label, request, MOST_ADDED_NODES)
