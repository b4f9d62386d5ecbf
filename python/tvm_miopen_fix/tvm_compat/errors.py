"""Makes TVM's errors readable. They are of any type, with a page of C++ frames in the message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import SetupError
from ..support.full_disk import naming_full_disk

# Stands on both sides of our own words, in the error that TVM raises for a failed check of sizes.
_MARK = " ~~ "


def size_check_message(text: str) -> str:
    """Returns what a library passes to the virtual machine, so that a failed check says `text`."""
    return f"{_MARK}{text}{_MARK}"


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
    if check := re.search(f"{_MARK}(.*){_MARK}", text, re.DOTALL):
        return check[1]
    return text[-2000:] or type(error).__name__
