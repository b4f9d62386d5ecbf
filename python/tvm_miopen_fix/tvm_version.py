"""The version of the installed TVM."""

import re


def tvm_release() -> tuple[int, ...]:
    """The major and minor version of the installed TVM."""
    import tvm

    return tuple(int(part) for part in re.findall(r"\d+", tvm.__version__)[:2])
