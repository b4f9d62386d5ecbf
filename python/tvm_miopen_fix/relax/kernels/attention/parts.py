"""Finds the parts of attention in a function's stages."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from ....tvm_compat.types import PrimFunc
from ...numerics.flags import with_numbered_checks
from ..reading import Reader
from ..stages import Formula, Stage, Tensor, tensors_of

ATTENTION = "tvm_miopen_fix.attention"  # An attribute of a function: its `AttentionNote`.


@dataclass(frozen=True)
class AttentionNote:
    """What the pass that makes attention tells the kernel generator."""

    order: Sequence[int]  # For each axis of the result, its axis of `attended`.
    # Which queries get zeros in place of NaN: "hidden" ones, which see no key, or "any".
    guard: str | None
    description: str  # For the report.
    contested: bool
    operator: str = "attention"

    def __str__(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class Attention:
    """The function that `relax.graph.attention.rule` writes. Its stages go by their names."""

    note: AttentionNote
    stages: Sequence[Stage]
    intermediates: Collection[Tensor]
    reader: Reader

    def stage(self, name: str) -> Stage:
        inner = (stage for stage in self.stages if stage.outputs[0] in self.intermediates)
        return next(stage for stage in inner if stage.outputs[0].stored.name == name)

    @property
    def last(self) -> Stage:
        return self.stages[-1]

    @cached_property
    def operands(self) -> list[Stage]:
        """The queries, the keys and the values. Each has a position and then a feature last."""
        return list(map(self.stage, ("queries", "keys", "values")))

    @property
    def dtype(self) -> str:
        return self.operands[0].inputs[0].dtype

    @property
    def stored(self) -> list[Tensor]:
        return [tensor for tensor in tensors_of(self.stages) if tensor not in self.intermediates]

    @cached_property
    def plain_scale(self) -> float | None:
        """The positive number by which the scores are multiplied, if nothing else is done."""
        formula, scale = self.stage("logits").values[0], 1.0
        if formula.op == "Mul" and formula.operands[1].op == "constant":
            formula, scale = formula.operands[0], formula.operands[1].number
        return scale if formula.op == "load" and scale > 0 else None


def attention_in(function: PrimFunc) -> Attention | None:
    if ATTENTION not in function.attrs:
        return None
    note, reader = AttentionNote(**json.loads(str(function.attrs[ATTENTION]))), Reader()
    return Attention(note, *reader.stages(with_numbered_checks(function)), reader)


def load_of(operand: Stage) -> Formula:
    """Returns the load that the stage of an operand is, but for a cast to float32."""
    (formula,) = operand.values
    return formula.operands[0] if formula.op == "Cast" else formula
