"""Another way to write an operator, and when to take it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Correction:
    """Both functions take the operator's arguments."""

    is_needed: Callable[..., bool]
    replacement: Callable[..., Tensor | Sequence[Tensor]]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        needed = self.is_needed(*args, **kwargs)
        return self.replacement(*args, **kwargs) if needed else NotImplemented
