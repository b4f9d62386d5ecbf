"""The compile report: which operators went to a library or our kernels, and why any did not."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

_log = logging.getLogger(__name__)

GENERAL_SCHEDULE, ONE_THREAD = "general schedule", "one thread"


@dataclass(frozen=True)
class Decision:
    """Where one operator of the model runs."""

    operator: str  # Such as "conv2d", "matmul", "attention", or "kernel" for any slow kernel.
    description: str  # Shapes and types, for people.
    reason: str | None = None  # Why it stays with TVM's own kernels, or has a slow schedule.
    own_kernel: bool = False  # It runs in a kernel of this package, fused with its neighbours.
    slow_schedule: str | None = None  # `GENERAL_SCHEDULE` or `ONE_THREAD`.
    tilings: tuple[str, ...] = ()  # Those of our kernel for the whole layer, if it has one.

    @property
    def offloaded(self) -> bool:
        """Whether MIOpen or rocBLAS runs it, or competes for it."""
        return self.reason is None and not self.own_kernel

    @property
    def place(self) -> str:
        """One of "contest", "MIOpen", "rocBLAS", "own kernel", "TVM", or a slow schedule."""
        if self.own_kernel:
            return self.slow_schedule or "own kernel"
        if self.tilings:
            return "contest"
        if not self.offloaded:
            return "TVM"
        return "rocBLAS" if self.operator == "matmul" else "MIOpen"

    @property
    def is_convolution(self) -> bool:
        return self.operator.startswith("conv")


_open_reports: ContextVar[tuple[list[Decision], ...]] = ContextVar("open_reports", default=())


@contextmanager
def offload_report() -> Iterator[list[Decision]]:
    """Collects where each layer, softmax and slow kernel compiled in the block will run.

    Yields:
        A list that gains a `Decision` for each, as it is compiled. Blocks may be nested.
    """
    decisions: list[Decision] = []
    token = _open_reports.set((*_open_reports.get(), decisions))
    try:
        yield decisions
    finally:
        _open_reports.reset(token)


def plain_sizes(text: str) -> str:
    """Returns a text with the sizes that TVM printed in it as people write them: `n // 2`.

    A layer's key is a hash of the text as TVM prints it, so only what is shown may be tidied.
    """
    return re.sub(r"\bT\.(?=\w+\()", "", re.sub(r"\bT\.int(?:32|64)\((-?\d+)\)", r"\1", text))


def record(decision: Decision) -> None:
    """Logs a decision, and adds it to the reports that are open."""
    decision = replace(decision, description=plain_sizes(decision.description))
    phrases = {"TVM": "not on MIOpen", "contest": "in a contest"}
    place = phrases.get(decision.place, f"on {decision.place}")
    place += f": {decision.reason}" if decision.reason else ""
    _log.info("%s %s: %s", decision.operator, decision.description, place)
    for decisions in _open_reports.get():
        decisions.append(decision)
