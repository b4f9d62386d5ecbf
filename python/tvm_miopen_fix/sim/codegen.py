"""Makes TVM compile its ROCm kernels for the simulated GPU."""

from importlib.util import find_spec


def install_codegen() -> None:
    """Replaces `target.build.rocm`, in whichever generation of TVM is installed."""
    if find_spec("tvm.relay"):
        from .relay_codegen import install
    else:
        from .relax_codegen import install
    install()
