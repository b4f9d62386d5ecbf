"""Reads the assembly that LLVM writes for AMD GPUs."""

import re

BARRIER = r"s_barrier(_signal)?\b"
SHARED_LOAD = r"ds_(read|load)"
SHARED_STORE = r"ds_(write|store)"
_FULL_WAIT = r"s_waitcnt .*lgkmcnt\(0\)|s_wait_\w*dscnt 0x0$"


def waits(assembly, after, before):
    """For each instruction like `before`, whether all earlier ones like `after` were waited for.

    This follows the order of the text, which is also the order of execution in a reduction.
    """
    waited, found = True, []
    for line in map(str.strip, assembly.splitlines()):
        if re.match(before, line):
            found.append(waited)
        if re.match(after, line):
            waited = False
        elif re.match(_FULL_WAIT, line):
            waited = True
    return found
