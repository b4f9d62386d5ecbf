"""Checks that PyTorch and its ONNX exporter are installed. Importing this imports neither."""

from importlib.util import find_spec

from ...errors import SetupError
from ...tvm_compat.releases import require_onnx


def require_torch() -> None:
    if missing := [name for name in ("torch", "onnxscript") if find_spec(name) is None]:
        raise SetupError(
            f"Compiling a PyTorch module needs {' and '.join(missing)}: "
            "pip install 'tvm-miopen-fix[torch]'"
        )
    require_onnx()
