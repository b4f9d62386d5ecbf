"""Makes TVM's errors readable. They are of any type, with a page of C++ frames in the message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import SetupError
from ..support.full_disk import naming_full_disk

# Our own words in the error that TVM raises for a failed check of sizes. They have a line to
# themselves, or stand between two " ~~ " in the libraries of release 0.1.
_SIZE_CHECK = re.compile(r"^(?:.*? ~~ )?(.* is not true\.)(?: ~~ |$)", re.MULTILINE)


def size_check_message(need: str, condition: str) -> str:
    """Returns what a library has the virtual machine say when `condition` does not hold."""
    return f"\n{need}: {condition} is not true.\n"


@contextmanager
def explaining_tvm_errors(what_failed: str) -> Iterator[None]:
    """Turns an error of TVM in the block into a `SetupError` that starts with `what_failed`."""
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
    if check := _SIZE_CHECK.search(text):
        return check[1]
    return text[-2000:] or type(error).__name__
