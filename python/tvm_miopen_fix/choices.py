"""What users may choose about how a model runs, and how a target carries it to the passes."""

from dataclasses import dataclass, fields
from typing import Any

LAYOUTS = ("auto", "nchw", "nhwc")
DEPTHWISE_KERNELS = ("own", "miopen")


@dataclass(frozen=True)
class Choices:
    """TVM refuses attributes of a target that it does not know, but any word can be a key."""

    layout: str = "auto"
    depthwise: str = "own"

    def __post_init__(self) -> None:
        for name, allowed in (("layout", LAYOUTS), ("depthwise", DEPTHWISE_KERNELS)):
            if (given := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} is {given!r}, but must be one of {', '.join(allowed)}.")

    def target_keys(self) -> list[str]:
        """ROCm's own, then one such as "layout_nhwc" for each choice that is not the default."""
        chosen = [f for f in fields(self) if getattr(self, f.name) != f.default]
        return ["rocm", "gpu", *(f"{f.name}_{getattr(self, f.name)}" for f in chosen)]

    @classmethod
    def of(cls, target: Any) -> "Choices":
        """Those that the keys of a TVM target state."""
        stated = dict(str(key).partition("_")[::2] for key in target.keys)
        return cls(**{f.name: stated[f.name] for f in fields(cls) if f.name in stated})
