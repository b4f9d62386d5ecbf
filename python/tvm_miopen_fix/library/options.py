"""The one record of what a user chooses when compiling, and how a TVM target carries it."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..rocm.architectures import architectures_named, present_architecture
from ..tvm_compat.types import Target
from .signature import Shapes

LAYOUTS = ("auto", "nchw", "nhwc")
DEPTHWISE_KERNELS = ("own", "miopen")
KERNELS = ("auto", "own", "miopen")
# What a session and `torch.compile` take. They compile for the GPU that they run on.
MODEL_OPTIONS = ("fp16", "keep_fp32", "layout", "depthwise", "kernels")
# The options that passes read, each with its values. The first value is the default.
_IN_TARGET = {"layout": LAYOUTS, "depthwise": DEPTHWISE_KERNELS, "kernels": KERNELS}


@dataclass(frozen=True)
class CompileOptions:
    """The arguments of `compile_onnx`, which documents them. They are checked here."""

    arch: str | Sequence[str] | None = None
    shapes: Shapes = field(default_factory=dict)
    fp16: bool = False
    layout: str = "auto"
    depthwise: str = "own"
    device: str = "rocm"  # Or "cpu", for checks that need no GPU.
    keep_fp32: Sequence[str] = ()
    kernels: str = "auto"

    def __post_init__(self) -> None:
        object.__setattr__(self, "shapes", _checked_shapes(self.shapes))
        object.__setattr__(self, "keep_fp32", _checked_patterns(self.keep_fp32))
        if self.keep_fp32 and not self.fp16:
            raise ValueError(
                "--keep-fp32 (keep_fp32) exempts nodes from --fp16, which is not given. Add "
                "--fp16, or leave it out."
            )
        for name, allowed in _IN_TARGET.items():
            if (given := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} is {given!r}, but must be one of {', '.join(allowed)}.")
        if self.kernels == "own" and self.depthwise == "miopen":
            raise ValueError(
                "--kernels own never calls MIOpen, but --depthwise miopen asks for it. Leave one "
                "of them out."
            )
        if not isinstance(self.arch, str | None):
            if not (names := _texts(self.arch)):
                raise ValueError(
                    f"arch is {self.arch!r}, but must be a name or a list of names, as in "
                    '["gfx1030", "gfx1100"].'
                )
            object.__setattr__(self, "arch", names)

    @property
    def architectures(self) -> tuple[str, ...]:
        """The architectures that `arch` names, each once, or else that of the GPU present."""
        if self.arch is None:
            return (present_architecture(),)
        return tuple(dict.fromkeys(architectures_named(self.arch)))

    def target_keys(self) -> list[str]:
        """Returns ROCm's keys, then one such as "layout_nhwc" for each option that is set.

        TVM refuses attributes of a target that it does not know, but any word can be a key.
        """
        chosen = (name for name, values in _IN_TARGET.items() if getattr(self, name) != values[0])
        return ["rocm", "gpu", *(f"{name}_{getattr(self, name)}" for name in chosen)]

    @classmethod
    def of_target(cls, target: Target) -> "CompileOptions":
        """Reads the options back from the keys of a target."""
        stated = dict(str(key).partition("_")[::2] for key in target.keys)
        return cls(**{name: stated[name] for name in _IN_TARGET if name in stated})  # type: ignore[arg-type]


def _texts(given: object) -> tuple[str, ...] | None:
    """Returns the items of a list of strings, or None for anything else."""
    if not isinstance(given, Iterable) or isinstance(given, str):
        return None
    listed = tuple(given)
    return listed if all(isinstance(item, str) for item in listed) else None


def _checked_patterns(patterns: object) -> tuple[str, ...]:
    if (listed := _texts(patterns)) is not None:
        return listed
    raise ValueError(
        f'keep_fp32 is {patterns!r}, but must be a list of names or patterns, as in ["head/*"].'
    )


def _checked_shapes(shapes: Shapes) -> Shapes:
    wrong = ValueError(
        f"shapes is {shapes!r}, but must give inputs their sizes, each 1 or more, as in "
        '{"x": (1, 3, 224, 224)}.'
    )
    try:
        checked = {name: tuple(map(operator.index, shape)) for name, shape in shapes.items()}
    except (AttributeError, TypeError) as error:
        raise wrong from error
    if any(size < 1 for shape in checked.values() for size in shape):
        raise wrong
    return checked
