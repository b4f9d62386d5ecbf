"""Judges outputs against the reference, and measures the model's noise once that is needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import onnx_ir as ir

from ...support.arrays import Array
from .comparison import TOLERANCES, Comparison, Noise, compare
from .noise import noisy_outputs
from .quantized import channel_axis, stands_for_reals
from .reference import coarsest_type, quantizes


@dataclass(frozen=True)
class Rule:
    """What counts as a match, for a model and for its parts."""

    tolerance: float
    precision: str | None = None  # Whose rounding is accepted. None: only the tolerance counts.

    @classmethod
    def for_model(cls, model: ir.Model, *, fp16: bool) -> "Rule":
        precision = coarsest_type(model, fp16=fp16)
        return cls(TOLERANCES[precision], precision)


class Judge:
    """Compares a library's outputs for one request with the `expected` ones."""

    def __init__(
        self,
        model: ir.Model,
        inputs: Mapping[str, Array],
        expected: Mapping[str, Array],
        rule: Rule,
    ) -> None:
        self._expected, self._tolerance = expected, rule.tolerance
        self._noise: dict[str, Noise] = {}
        self._noisy_runs: Iterator[Mapping[str, Array]] = iter(())
        if rule.precision is not None:
            self._noise = {name: Noise() for name in expected}
            for output in model.graph.outputs if quantizes(model) else ():
                has_steps = stands_for_reals(output, expected[str(output.name)])
                self._noise[str(output.name)] = Noise(has_steps, channel_axis(output))
            self._noisy_runs = noisy_outputs(model, inputs, rule.precision)

    def compare(self, actual: Mapping[str, Array]) -> list[Comparison]:
        """A further noisy run can only raise the limits, so it stops at the first that suffices."""
        while True:
            comparisons = [
                compare(name, actual[name], array, self._tolerance, self._noise.get(name))
                for name, array in self._expected.items()
            ]
            is_open = any(comparison.may_be_rounding for comparison in comparisons)
            if not is_open or (noisy := next(self._noisy_runs, None)) is None:
                return comparisons
            for name, noise in self._noise.items():
                noise.add(noisy[name], self._expected[name])
