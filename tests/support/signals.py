"""For tests that send signals to a process of their own."""

import signal


def allow_ctrl_c():
    """As `preexec_fn`. A shell's background job, such as a CI run, passes on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
