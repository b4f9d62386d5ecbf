"""Integer arithmetic on coordinates, as polynomials whose range is known.

In this form it is plain to see that two addresses are neighbours, that one is aligned, and that a
division fits 32 bits. Every identity used here holds for all values in the ranges of the atoms.
"""

import itertools
import math
import operator
import weakref
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, lru_cache

_serials = itertools.count()
_BY_AGE = operator.attrgetter("serial")


class Atom:
    """An integer between `low` and `high` that is no sum or product of others.

    `op` is "given" for one whose `source` computes it, or else one of "div", "mod", "min", "max"
    and "same", applied to `operands`.
    """

    def __init__(
        self,
        op: str,
        low: int,
        high: int,
        operands: tuple["Index", ...] = (),
        source: object = None,
    ) -> None:
        self.op, self.low, self.high = op, low, high
        self.operands, self.source = operands, source
        self.serial = next(_serials)
        self.roots: frozenset[Atom] = frozenset().union(*(operand.roots for operand in operands))
        # Symbolic bounds, each a single product: `self < below` and `self <= at_most`.
        self.below: Index | None = None
        self.at_most: Index | None = None
        # Products of symbolic sizes that contain this one, with the most that each can be.
        self.volumes: list[tuple[Product, int]] = []


Product = tuple[Atom, ...]


class Index:
    """A sum of products of atoms, with integer coefficients."""

    def __init__(self, terms: dict[Product, int]) -> None:
        self.terms = terms if all(terms.values()) else {p: f for p, f in terms.items() if f}
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self.terms == other.terms

    def __add__(self, other: "Index | int") -> "Index":
        return self._plus(index(other), 1)

    def __sub__(self, other: "Index | int") -> "Index":
        return self._plus(index(other), -1)

    def _plus(self, other: "Index", sign: int) -> "Index":
        if not other.terms:
            return self
        terms = self.terms.copy()
        for product, factor in other.terms.items():
            terms[product] = terms.get(product, 0) + sign * factor
        return Index(terms)

    def __mul__(self, other: "Index | int") -> "Index":
        if isinstance(other, Index) and not any(other.terms):
            other = other.offset
        if isinstance(other, int):
            return self if other == 1 else Index({p: f * other for p, f in self.terms.items()})
        terms: dict[Product, int] = {}
        for right, scale in other.terms.items():
            for left, factor in self.terms.items():
                product = tuple(sorted(left + right, key=_BY_AGE))
                terms[product] = terms.get(product, 0) + factor * scale
        return Index(terms)

    def __floordiv__(self, divisor: "Index | int") -> "Index":
        return divide(self, index(divisor))[0]

    def __mod__(self, divisor: "Index | int") -> "Index":
        return divide(self, index(divisor))[1]

    @property
    def offset(self) -> int:
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.offset

    @property
    def atom(self) -> Atom | None:
        """The atom that this equals, if there is one."""
        product, factor = next(iter(self.terms.items()), ((), 0))
        return product[0] if (len(self.terms), len(product), factor) == (1, 1, 1) else None

    @cached_property
    def roots(self) -> frozenset[Atom]:
        """The given atoms that it is computed from."""
        atoms = (atom for product in self.terms for atom in product)
        return frozenset().union(*(atom.roots or {atom} for atom in atoms))

    @property
    def alignment(self) -> int:
        """A number that divides every value. It is 0 for zero."""
        return math.gcd(*self.terms.values())

    @property
    def low(self) -> int:
        return self._range()[0]

    @property
    def high(self) -> int:
        return self._range()[1]

    @property
    def magnitude(self) -> int:
        """No partial result is larger, in whatever order it is computed."""
        total = 0
        for product, factor in self.terms.items():
            low, high = _product_range(product)
            total += max(abs(low), abs(high)) * abs(factor)
        return total

    def _range(self) -> tuple[int, int]:
        """It is not kept, since the ranges of atoms may still narrow."""
        lowest = highest = 0
        for product, factor in self.terms.items():
            low, high = _product_range(product)
            low, high = low * factor, high * factor
            lowest += low if low < high else high
            highest += high if low < high else low
        return lowest, highest

    def is_below(self, limit: "Index") -> bool:
        """Tells whether every value is provably below `limit`."""
        if self.high < limit.low:
            return True
        if limit.constant is not None or any(a.low < 0 for p in self.terms for a in p):
            return False
        last = index(self.offset)
        for product, factor in self.terms.items():
            if product and factor > 0:
                tops = (a.below - 1 if a.below is not None else Index({(a,): 1}) for a in product)
                last += volume(tops) * factor
        return (limit - last).low > 0


def index(value: Index | int) -> Index:
    return value if isinstance(value, Index) else _number(value)


@lru_cache(maxsize=1024)
def _number(value: int) -> Index:
    return Index({(): value})


def given(source: object, low: int, high: int) -> Index:
    return index(low) if low == high else Index({(Atom("given", low, high, source=source),): 1})


def counter(source: object, extent: Index) -> Index:
    """Returns an atom that counts from 0 to below `extent`, wherever it is used."""
    return narrowed(given(source, 0, max(extent.high - 1, 0)), extent)


def narrowed(value: Index, extent: Index) -> Index:
    """Notes that `value` is below `extent` wherever it is used."""
    if (atom := value.atom) is not None:
        atom.high = max(atom.low, min(atom.high, extent.high - 1))
        if extent.constant is None and len(extent.terms) == 1 and atom.below is None:
            atom.below = atom.at_most = extent
    return value


def volume(sizes: Iterable[Index]) -> Index:
    return math.prod(sizes, start=index(1))


def _product_range(product: Product) -> tuple[int, int]:
    if len(product) < 2:
        return (product[0].low, product[0].high) if product else (1, 1)
    low = high = 1
    is_signed = False
    for atom in product:
        if is_signed := is_signed or not 0 <= atom.low <= atom.high:
            corners = low * atom.low, low * atom.high, high * atom.low, high * atom.high
            low, high = min(corners), max(corners)
        else:
            low, high = low * atom.low, high * atom.high
    return low, high if is_signed else _highest_by_volume(product, high)


def _highest_by_volume(product: Product, highest: int) -> int:
    """Bounds a product of sizes by the largest tensor that has them all as axes."""
    factor, sizes, pending = 1, list[Atom](), list(product)
    while pending:
        atom = pending.pop()
        if atom.volumes:
            sizes.append(atom)
        elif atom.at_most is None:
            factor *= atom.high
        else:
            ((atoms, scale),) = atom.at_most.terms.items()
            factor *= scale
            pending += atoms
    for known, limit in sizes[0].volumes if sizes else ():  # One that has them all has the first.
        if factor * limit < highest and _without(known, sizes) is not None:
            highest = factor * limit
    return highest


_derived: weakref.WeakValueDictionary[Hashable, Atom] = weakref.WeakValueDictionary()


def _derive(op: str, low: int, high: int, *operands: Index) -> Index:
    if low == high:
        return index(low)
    if (atom := _derived.get((op, operands))) is None:
        atom = _derived[op, operands] = Atom(op, low, high, operands)
    return Index({(atom,): 1})


def minimum(left: Index, right: Index) -> Index:
    if left.is_below(right + 1) or (left - right).high <= 0:
        return left
    if (left - right).low >= 0:
        return right
    return _derive("min", min(left.low, right.low), min(left.high, right.high), left, right)


def maximum(left: Index, right: Index) -> Index:
    if (left - right).low >= 0:
        return left
    if (left - right).high <= 0:
        return right
    return _derive("max", max(left.low, right.low), max(left.high, right.high), left, right)


def as_size(value: Index) -> Index:
    """`max(value, 0)` as a single product of sizes, so that it can be a stride or a divisor."""
    if value.constant is not None:
        return index(max(value.offset, 0))
    if len(value.terms) == 1 and value.low > 0:
        return value
    unit = value.alignment
    reduced = maximum(Index({p: factor // unit for p, factor in value.terms.items()}), index(0))
    return (reduced if reduced.atom else _derive("same", reduced.low, reduced.high, reduced)) * unit


def part_of(size: Index, count: Index) -> Index:
    """Returns `count` as a size, given that it is at most `size`, and zero only if `size` is."""
    part = as_size(count)
    if (atom := part.atom) is not None and len(size.terms) == 1 and part != size:
        atom.low, atom.high = max(atom.low, min(size.low, 1)), min(atom.high, size.high)
        atom.at_most = atom.at_most or size
    return part


def pieces(size: Index, length: int) -> Index:
    """How many pieces of `length` cover `size`."""
    count = (size + (length - 1)) // length
    return count if size.alignment % length == 0 else part_of(size, count)


def divide(value: Index, divisor: Index) -> tuple[Index, Index]:
    """The quotient, rounded down, and the remainder. The divisor must be positive."""
    whole, rest = index(0), value
    if len(divisor.terms) == 1:
        whole, rest = multiples(value, divisor)
    if rest.low >= 0 and rest.is_below(divisor):
        return whole, rest
    # (4 * a + b) // 12 is a // 3, if b is 0 to 3. So the elements of a vector share one division.
    unit = divisor.alignment
    for factor in sorted((abs(f) for product, f in rest.terms.items() if product), reverse=True):
        unit = math.gcd(unit, factor)
        coarse, fine = multiples(rest, index(unit))
        if unit > 1 and fine.low >= 0 and fine.high < unit:
            quotient, remainder = divide(coarse, multiples(divisor, index(unit))[0])
            return whole + quotient, remainder * unit + fine
    rest = recombined(rest)
    ends = [end // size for end in (rest.low, rest.high) for size in (divisor.low, divisor.high)]
    quotient = _derive("div", min(ends), max(ends), rest, divisor)
    if quotient.constant is not None:
        return whole + quotient, rest - divisor * quotient
    remainder = _derive("mod", 0, divisor.high - 1, rest, divisor)
    return whole + quotient, narrowed(remainder, divisor)


def multiples(value: Index, divisor: Index) -> tuple[Index, Index]:
    """`value` as `first * divisor + second`, term by term. The divisor is a single product."""
    ((atoms, scale),) = divisor.terms.items()
    whole, rest = {}, {}
    for product, factor in value.terms.items():
        if not product and not atoms:
            whole[product], rest[product] = divmod(factor, scale)
        elif factor % scale == 0 and (others := _without(product, atoms)) is not None:
            whole[others] = factor // scale
        else:
            rest[product] = factor
    return Index(whole), Index(rest)


def _without(product: Product, atoms: Sequence[Atom]) -> Product | None:
    others = list(product)
    for atom in atoms:
        if atom not in others:
            return None
        others.remove(atom)
    return tuple(others)


def recombined(value: Index) -> Index:
    """Returns the index with each `a // b * b + a % b` replaced by `a`."""
    for product, factor in value.terms.items():
        for position, atom in enumerate(product):
            if atom.op != "mod":
                continue
            whole, divisor = atom.operands
            if (quotient := _derived.get(("div", atom.operands))) is None:
                continue
            scale = Index({product[:position] + product[position + 1 :]: factor})
            pair = (Index({(quotient,): 1}) * divisor + Index({(atom,): 1})) * scale
            if pair.terms.items() <= value.terms.items():
                return recombined(value - pair + whole * scale)
    return value


def flatten(coordinates: Sequence[Index], shape: Sequence[Index]) -> Index:
    position = index(0)
    for coordinate, size in zip(coordinates, shape, strict=True):
        position = position * size + coordinate
    return recombined(position)


def split(position: Index, shape: Sequence[Index]) -> tuple[Index, ...]:
    """The coordinates of any position. Past the end of `shape`, the first is out of range."""
    sizes = [maximum(size, index(1)) for size in shape]
    coordinates = []
    for axis, size in enumerate(sizes):
        if size.constant == 1:
            coordinates.append(index(0))
            continue
        coordinate, position = divide(position, volume(sizes[axis + 1 :]))
        coordinates.append(coordinate)
    return tuple(coordinates)


def unflatten(position: Index, shape: Sequence[Index]) -> tuple[Index, ...]:
    """The coordinates of a position that is used only where it lies within `shape`.

    Its quotients are narrowed for every user, so nothing may test whether it lies there.
    """
    return tuple(
        narrowed(at, maximum(size, index(1))) if at.atom and at.atom.op == "div" else at
        for at, size in zip(split(position, shape), shape, strict=True)
    )
