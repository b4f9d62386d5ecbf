"""Finds the shape that symbolic shapes broadcast to."""

from collections.abc import Callable, Sequence

from ....tvm_compat.types import Size
from .algebra import Algebra
from .expressions import Number, complexity, describe_shape, either, equal, is_number


def common_shape(
    algebra: Algebra, require: Callable[[Number, str], None], shapes: Sequence[Sequence[Size]]
) -> list[Size]:
    """Returns that shape, and requires each size to be the one that it has, or 1."""

    def is_usual(condition: Number) -> bool:
        return bool(condition if is_number(condition) else algebra.samples.values(condition).all())

    def unfitness(size: Size) -> tuple[bool, bool, int]:
        """The size with the lowest becomes the result."""
        is_one, is_zero = (algebra.same(size, number) for number in (1, 0))
        return is_one, not is_zero and is_usual(size <= 1), complexity(size)

    listed = " and ".join(map(describe_shape, shapes))
    common = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
        others = [size for size in sizes if not algebra.same(size, 1)]
        common.append(chosen := others[0] if len(others) == 1 else min(sizes, key=unfitness))
        for size in sizes:
            if not (algebra.same(size, chosen) or algebra.same(size, 1)):
                fits = equal(size, chosen)
                if not is_usual(fits):
                    fits = either(fits, equal(size, 1))
                require(fits, f"cannot broadcast the shapes {listed}")
    return common
