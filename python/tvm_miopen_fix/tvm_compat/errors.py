"""Makes TVM's errors readable. They are of any type, with a page of C++ frames in the message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ModelError, SetupError
from ..support.full_disk import naming_full_disk

# Our own words in the error that TVM raises for a failed check of sizes. They have a line to
# themselves, or stand between two " ~~ " in the libraries of release 0.1.
_SIZE_CHECK = re.compile(r"^(?:.*? ~~ )?(.* is not true\.)(?: ~~ |$)", re.MULTILINE)
# After this, TVM prints the module, with the checks of nodes that have no part in the error.
_PRINTED_MODULE = "Location (TVMScript):"


def size_check_message(need: str, condition: str) -> str:
    """Returns what a library has the virtual machine say when `condition` does not hold."""
    return f"\n{need}: {condition} is not true.\n"


@contextmanager
def explaining_tvm_errors(what_failed: str, advice: str = "") -> Iterator[None]:
    """Turns an error of TVM in the block into a `SetupError` that starts with `what_failed`.

    The advice is added only where one of TVM's own assertions has failed. Sizes that a library
    refuses are bad input, so their error is a `ValueError` too.
    """
    try:
        with naming_full_disk():
            yield
    except (SetupError, OSError):
        raise
    except Exception as error:
        text = summarise(error)
        if isinstance(error, MemoryError) or "std::bad_alloc" in text:
            text = f"there is not enough memory ({text})"
        elif advice and type(error).__name__ == "InternalError":
            text += f"\n{advice}"
        kind = ModelError if _SIZE_CHECK.search(text) else SetupError
        raise kind(f"{what_failed}: {text}") from error


def keep_setup_errors() -> None:
    """Lets a `SetupError` from one of our hooks keep its type on the way through tvm-ffi."""
    import tvm_ffi

    tvm_ffi.register_error(SetupError.__name__, SetupError)


def summarise(error: BaseException) -> str:
    frame = re.compile(r"\s*(Traceback |Stack trace|\d+: |at \S+:\d+|File \".*\", line |\[bt\])")
    message = str(error).partition(_PRINTED_MODULE)[0]
    lines = [line.strip() for line in message.splitlines() if not frame.match(line)]
    text = "\n".join(filter(None, lines))
    if check := _SIZE_CHECK.search(text):
        return check[1]
    return text[-2000:] or type(error).__name__
