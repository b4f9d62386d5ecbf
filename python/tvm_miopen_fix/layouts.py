"""Which layout MIOpen's convolutions run in, on each GPU. Shared by Relay and Relax."""

import re
from typing import Any

from .choices import Choices

# The types that run channels-last, by architecture. All else runs channels-first.
#
# The source is MIOpen 7.2.4's find databases, which hold times that AMD measured. These are the
# medians of channels-last against channels-first, over the forward convolutions recorded in both:
#
#              float16            float32
#   gfx1030    175 times slower   175 times slower   (MIOpen has only its naive kernel)
#   gfx90a     1.3 times faster   equal
#   gfx942     2.4 times faster   1.3 times faster
#
# There is none for gfx11 or gfx12, whose Winograd kernels are channels-first.
_CHANNELS_LAST = {
    "gfx90a": ("float16", "bfloat16"),
    "gfx9[4-9].|gfx9-4-generic": ("float16", "bfloat16", "float32"),
}


def prefers_channels_last(arch: str, dtype: str) -> bool:
    """What the layout "auto" means for a convolution of `dtype` data."""
    name = arch.partition(":")[0]
    return any(re.fullmatch(key, name) and dtype in types for key, types in _CHANNELS_LAST.items())


def runs_channels_last(target: Any, dtype: str) -> bool:
    """The same for a TVM target, which may override the table."""
    layout = Choices.of(target).layout
    if layout == "auto":
        return prefers_channels_last(str(target.attrs["mcpu"]), dtype)
    return layout == "nhwc"
