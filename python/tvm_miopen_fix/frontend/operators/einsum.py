"""Einsum as matrix products, which rocBLAS can take. TVM makes it one naive kernel."""

from collections.abc import Collection
from typing import NamedTuple

from ...tvm_compat.tir import product
from ...tvm_compat.types import Size
from .operation import Operation, Results
from .registry import converts
from .scalars import is_fixed
from .tensor import Tensor


class _Term(NamedTuple):
    tensor: Tensor
    labels: list[str]

    def arranged(self, labels: list[str]) -> Tensor:
        return self.tensor.transpose(*map(self.labels.index, labels))


@converts("Einsum")
def _einsum(op: Operation) -> Results:
    left, arrow, right = op.attribute("equation").replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != op.input_count:
        op.refuse(f"has {op.input_count} inputs for the equation {left!r}. Export it again.")
    terms = [_Term(x, _labels(op, text, x.rank)) for x, text in zip(op.inputs, texts, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(c for c in set(left) if c.isalpha() and left.count(c) == 1))
    sizes: dict[str, Size] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor.shape, strict=True):
            if is_fixed(sizes.get(label, 1), 1):
                sizes[label] = size
    unnamed = sum(label.isdigit() for label in sizes) if "..." in right else 0
    wanted = _labels(op, right, len(right.replace("...", "")) + unnamed)
    if not sizes.keys() >= set(wanted):
        op.refuse(f"has an output {right!r} with a label that no input has. Export it again.")

    result, *rest = (_plain(op, term, sizes) for term in terms)
    while rest:
        other, *rest = rest
        needed = {*wanted, *(label for term in rest for label in term.labels)}
        result = _contract(op, result, other, needed, sizes)
    result = _summed(result, wanted)
    ordered = result.arranged([label for label in wanted if label in result.labels])
    return ordered.reshape([sizes[label] for label in wanted])


def _labels(op: Operation, text: str, rank: int) -> list[str]:
    """The axes of an ellipsis are numbered from its end, which is how they broadcast."""
    before, ellipsis, after = text.partition("...")
    unnamed = rank - len(before + after)
    if unnamed < 0 or (unnamed and not ellipsis):
        op.refuse(f"has the labels {text!r} for a tensor with {rank} axes. Export it again.")
    return [*before, *map(str, reversed(range(unnamed))), *after]


def _plain(op: Operation, term: _Term, sizes: dict[str, Size]) -> _Term:
    """Without axes of size 1, and with only the diagonal of axes that have the same label."""
    pairs = zip(term.labels, term.tensor.shape, strict=True)
    kept = [label for label, size in pairs if not is_fixed(size, 1)]
    x = term.tensor.reshape([size for size in term.tensor.shape if not is_fixed(size, 1)])
    x, unique = op.with_shape(x, [sizes[label] for label in kept]), list(dict.fromkeys(kept))
    if unique != kept:
        x = op.compute(
            [sizes[label] for label in unique],
            lambda index, data: data(*(index[unique.index(label)] for label in kept)),
            x,
        )
    return _Term(x, unique)


def _summed(term: _Term, needed: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    if not axes:
        return term
    total = term.tensor.widened().reduce("sum", axes, keep=False).astype(term.tensor.dtype)
    return _Term(total, [label for label in term.labels if label in needed])


def _contract(
    op: Operation, left: _Term, right: _Term, needed: set[str], sizes: dict[str, Size]
) -> _Term:
    left, right = _summed(left, {*needed, *right.labels}), _summed(right, {*needed, *left.labels})
    batch = [label for label in left.labels if label in right.labels and label in needed]
    depth = [label for label in left.labels if label in right.labels and label not in needed]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]

    def matrices(term: _Term, *groups: list[str]) -> Tensor:
        arranged = term.arranged([label for group in groups for label in group])
        return arranged.reshape([product(sizes[label] for label in group) for group in groups])

    result = op.call(
        "MatMul", matrices(left, batch, rows, depth), matrices(right, batch, depth, columns)
    )
    labels = batch + rows + columns
    return _Term(result.reshape([sizes[label] for label in labels]), labels)
