"""Finds how many keys a query can see at most, so that a block skips those after them."""

import math
from collections.abc import Iterator

from .. import indices
from ..indices import Index, index
from ..stages import Formula
from .products import SizedAttention


def visible_keys(sized: SizedAttention, head: Index, last_query: Index) -> Index:
    """Returns a count of keys after which every logit up to `last_query` is -inf."""
    logits, count = sized.attention.stage("logits"), sized.keys
    query, key = (indices.given(None, 0, 2**31) for _ in range(2))
    at = dict(zip(logits.axes, (*sized.batch_of(head), query, key), strict=True))
    for test in _tests_of_visibility(logits.values[0]):
        left, right = (sized.as_index(side, at) for side in test.operands)
        if left is None or right is None:
            continue
        # The key is visible only if `key < slope * query + rest`.
        slope, rest = indices.multiples(key + right - left + int(test.op == "LE"), query)
        if slope.constant in (0, 1) and rest.roots.isdisjoint((query + key).roots):
            count = indices.minimum(count, indices.maximum(slope * last_query + rest, index(0)))
    return count


def _tests_of_visibility(formula: Formula) -> Iterator[Formula]:
    """Yields comparisons that must all hold, or else the formula is -inf."""
    if formula.op in ("if", "Select"):
        test, visible, hidden = formula.operands
        if hidden.op == "constant" and hidden.number == -math.inf:
            yield from _comparisons(test)
            yield from _tests_of_visibility(visible)


def _comparisons(test: Formula) -> Iterator[Formula]:
    if test.op == "And":
        for operand in test.operands:
            yield from _comparisons(operand)
    elif test.op in ("LT", "LE"):
        yield test
