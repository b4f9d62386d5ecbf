"""Makes Ctrl-C end the `tvm-miopen` command quietly while the package is still being imported.

That takes seconds on Relay, and comes before any code of the command. So the package imports this
module first. It leaves every other program's signals alone.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _is_the_command() -> bool:
    if sys.argv[:1] == ["-m"]:  # Python is still looking for the module that it is to run.
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "tvm_miopen_fix"
    return bool(sys.argv) and Path(sys.argv[0]).name == "tvm-miopen"


def _exit(number: int, _frame: object) -> NoReturn:
    os._exit(128 + number)  # An import may swallow an exception, or turn it into another.


def hand_over() -> None:
    """Lets Ctrl-C raise KeyboardInterrupt again, once the command is ready for that."""
    if signal.getsignal(signal.SIGINT) is _exit:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _exit)
