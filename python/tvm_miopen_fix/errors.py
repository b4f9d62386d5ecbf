"""The error for problems that the user can fix, and TVM's errors made readable."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .full_disk import naming_full_disk

# Stands on both sides of our own words, in the error that TVM raises for a failed check of sizes.
RUN_TIME_CHECK = " ~~ "


class SetupError(RuntimeError):
    """Something is missing from this machine or does not fit. The message names the fix."""


class ModelError(SetupError, ValueError):
    """The model cannot be compiled as it is. The message names the node and what to do."""


@contextmanager
def explaining_tvm_errors(what_failed: str) -> Iterator[None]:
    """TVM raises errors of any type, with a page of C++ frames in the message."""
    try:
        with naming_full_disk():
            yield
    except (SetupError, OSError):
        raise
    except Exception as error:
        raise SetupError(f"{what_failed}: {summarise(error)}") from error


def summarise(error: BaseException) -> str:
    frame = re.compile(r"\s*(Traceback |Stack trace|\d+: |at \S+:\d+|File \".*\", line |\[bt\])")
    lines = [line.strip() for line in str(error).splitlines() if not frame.match(line)]
    text = "\n".join(filter(None, lines))
    if check := re.search(f"{RUN_TIME_CHECK}(.*){RUN_TIME_CHECK}", text, re.DOTALL):
        return check[1]
    return text[-2000:] or type(error).__name__
