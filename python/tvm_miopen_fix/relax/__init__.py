"""The back end for TVM 0.25 to 0.27. Importing this package does not import TVM."""

from typing import Any

from .backend import require_supported_tvm


def partition_for_miopen(mod: Any) -> Any:
    """Returns the IRModule `mod` with its convolutions and softmaxes given to MIOpen.

    Batch norms are folded into constant weights first. `tvm.compile` does all this itself when the
    target's libs name miopen.
    """
    require_supported_tvm()
    from .pipeline import offload_to_miopen

    return offload_to_miopen(mod)
