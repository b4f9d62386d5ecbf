"""A model's inputs and outputs under their ONNX names, and the checks of what users give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..support.arrays import Array

Dimension = int | str  # A size, or the name of one that is chosen at run time.
Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class TensorSpec:
    name: str
    dtype: str
    shape: tuple[Dimension, ...] | None  # None: not even the rank is known.

    def __str__(self) -> str:
        return f"{self.name!r} {self.dtype} {format_shape(self.shape)}"

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) for size in self.shape)

    def shape_option(self) -> str:
        """The option that fixes this input's shape, for use in messages."""
        return f"--shape {self.name}=" + ",".join(map(str, self.shape or ("SIZE", "...")))


def format_shape(shape: Sequence[Dimension] | None) -> str:
    return "[...]" if shape is None else f"[{', '.join(map(str, shape))}]"


def format_shapes(shapes: Shapes) -> str:
    return ", ".join(f"{name} {format_shape(shape)}" for name, shape in shapes.items())


def check_names(specs: Sequence[TensorSpec], names: Iterable[str]) -> None:
    known = {spec.name for spec in specs}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"The model has no input {', '.join(map(repr, unknown))}. It takes {_listed(specs)}."
        )


def bind_sizes(specs: Sequence[TensorSpec], shapes: Shapes) -> dict[str, int]:
    """Checks the shapes of some inputs, and gives the sizes that they choose by name."""
    check_names(specs, shapes)
    sizes: dict[str, int] = {}
    for spec in specs:
        if spec.name not in shapes or spec.shape is None:
            continue
        given = shapes[spec.name]
        mismatch = (
            f"Input {spec.name!r} has shape {format_shape(given)}, "
            f"but the model takes {format_shape(spec.shape)}"
        )
        if len(given) != len(spec.shape):
            raise ValueError(f"{mismatch}.")
        for wanted, size in zip(spec.shape, given, strict=True):
            if isinstance(wanted, int) and wanted != size:
                raise ValueError(f"{mismatch}.")
            if isinstance(wanted, str) and sizes.setdefault(wanted, size) != size:
                raise ValueError(f"{mismatch}, and {wanted} is {sizes[wanted]} elsewhere.")
    return sizes


def complete_shapes(specs: Sequence[TensorSpec], shapes: Shapes) -> dict[str, tuple[int, ...]]:
    """Every input's shape, given those of some. A batch that nothing chooses is 1."""
    sizes = bind_sizes(specs, shapes)
    for spec in specs:
        if spec.shape and isinstance(spec.shape[0], str):
            sizes.setdefault(spec.shape[0], 1)
    complete = {name: tuple(shape) for name, shape in shapes.items()}
    for spec in specs:
        if spec.name in complete:
            continue
        if spec.shape is None or any(isinstance(d, str) and d not in sizes for d in spec.shape):
            raise ValueError(
                f"Input {spec} has sizes that are not fixed. Give them: {spec.shape_option()}"
            )
        complete[spec.name] = tuple(sizes[d] if isinstance(d, str) else d for d in spec.shape)
    return complete


def check_inputs(specs: Sequence[TensorSpec], arrays: Mapping[str, Array]) -> None:
    """Also takes TVM's tensors."""
    check_names(specs, arrays)
    if missing := [spec for spec in specs if spec.name not in arrays]:
        raise ValueError(f"No array was given for input {_listed(missing)}.")
    for spec in specs:
        dtype = arrays[spec.name].dtype
        if dtype != spec.dtype and (given := getattr(dtype, "name", str(dtype))) != spec.dtype:
            raise ValueError(
                f"Input {spec.name!r} is {given}, but the model takes {spec.dtype}. "
                f"Convert it with .astype({spec.dtype!r})."
            )
    bind_sizes(specs, {name: array.shape for name, array in arrays.items()})


def _listed(specs: Sequence[TensorSpec]) -> str:
    return ", ".join(map(str, specs)) or "no inputs"
