"""The back end for TVM 0.25 and later. Importing this package does not import TVM."""

from ..tvm_compat.releases import require_supported_relax
from ..tvm_compat.types import IRModule


def partition_for_miopen(mod: IRModule) -> IRModule:
    """Gives a module's convolutions and softmaxes to MIOpen, for a pipeline of your own.

    Batch norms are folded into constant weights first. Run it before `LegalizeOps`.

    Args:
        mod: An `IRModule` of Relax functions. It is not changed.

    Returns:
        A new `IRModule`, which calls our packed functions.

    Raises:
        SetupError: The installed TVM has no Relax that we support.
    """
    require_supported_relax()
    from .pipeline import offload_to_miopen

    return offload_to_miopen(mod)
