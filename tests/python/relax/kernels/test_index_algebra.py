"""The schedules rest on these identities and ranges, so they are checked on random expressions."""

import math
import operator
import random

import pytest

from tvm_miopen_fix.relax.kernels import indices

OPERATIONS = {"div": operator.floordiv, "mod": operator.mod, "min": min, "max": max, "same": int}


def evaluate(value, given):
    def atom(a):
        operands = (evaluate(operand, given) for operand in a.operands)
        result = given[a.source] if a.op == "given" else OPERATIONS[a.op](*operands)
        assert a.low <= result <= a.high
        return result

    result = sum(factor * math.prod(map(atom, product)) for product, factor in value.terms.items())
    assert value.low <= result <= value.high
    return result


def draw(generator, leaves, sizes, depth):
    """An index, and the plain function that it stands for."""
    if depth == 0:
        return generator.choice(leaves)
    (a, f), (b, g) = (draw(generator, leaves, sizes, generator.randrange(depth)) for _ in "ab")
    k, (d, size) = generator.choice([-3, -1, 2, 4, 6, 8]), generator.choice(sizes)
    return generator.choice(
        [
            (a * k + b, lambda v: f(v) * k + g(v)),
            (a * d + b, lambda v: f(v) * size(v) + g(v)),
            (a + k, lambda v: f(v) + k),
            (a // d, lambda v: f(v) // size(v)),
            (a % d, lambda v: f(v) % size(v)),
            (indices.recombined(a // d * d + a % d + b), lambda v: f(v) + g(v)),
            (indices.minimum(a, b), lambda v: min(f(v), g(v))),
            (indices.maximum(a, b), lambda v: max(f(v), g(v))),
            (indices.as_size(a), lambda v: max(f(v), 0)),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_an_index_equals_the_arithmetic_it_stands_for(seed):
    generator = random.Random(seed)
    for _ in range(150):
        n = indices.given("n", 1, 9)
        extents = {"i": n, "j": n * 4, "k": indices.index(4), "t": indices.index(30)}
        leaves = [(indices.counter(s, e), operator.itemgetter(s)) for s, e in extents.items()]
        sizes = [(indices.index(c), lambda v, c=c: c) for c in (1, 2, 4, 7, 12)]
        sizes += [(n * c, lambda v, c=c: c * v["n"]) for c in (1, 4, 6)]
        sizes += [(n + 2, lambda v: v["n"] + 2), (indices.pieces(n, 4), lambda v: -(-v["n"] // 4))]
        (a, f), (b, g) = (draw(generator, leaves + sizes, sizes, 4) for _ in "ab")
        for _ in range(10):
            given = {"n": generator.randint(1, 9)}
            given |= {s: generator.randrange(evaluate(e, given)) for s, e in extents.items()}
            assert evaluate(a, given) == f(given)
            assert not a.is_below(b) or f(given) < g(given)


def test_the_lanes_of_a_vector_get_neighbouring_addresses_whatever_the_shape():
    height, width = indices.given("h", 1, 99), indices.given("w", 1, 99)
    for shape in (
        [indices.index(size) for size in (3, 8, 7, 7)],
        [indices.index(8), height, width],
    ):
        vector = indices.counter("vector", indices.volume(shape) // 4)
        for lane in range(4):
            position = vector * 4 + lane
            assert indices.flatten(indices.unflatten(position, shape), shape) == position
