"""Bounds the memory and the time that go into computing constants while compiling."""

_ALWAYS_FOLDED = 1024  # Tensors of sizes must become constants.
_ELEMENTS_FOR_EACH_WEIGHT = 16  # A weight may be cast, scaled and rearranged several times.


class FoldingBudget:
    """How many elements may still be computed, in a model whose constants have `weights`."""

    def __init__(self, weights: int, for_any_model: int = 2**25) -> None:
        self.total = self._left = for_any_model + _ELEMENTS_FOR_EACH_WEIGHT * weights

    def spend(self, elements: int) -> bool:
        """Takes that many from the budget, and tells whether it had them."""
        if elements <= _ALWAYS_FOLDED:
            return True
        if elements > self._left:
            return False
        self._left -= elements
        return True
