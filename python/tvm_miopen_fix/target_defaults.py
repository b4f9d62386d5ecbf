"""What a ROCm target gets where the user says nothing."""

import logging

from .errors import SetupError
from .rocm.architectures import device_architecture

_log = logging.getLogger(__name__)
# Compiling with no GPU, TVM marks every kernel for this many threads at most.
PORTABLE_THREAD_LIMIT = 256


def present_architecture() -> str:
    """The architecture to compile for when the user names none."""
    if arch := device_architecture():
        _log.info("No architecture was given; the GPU present is a %s", arch)
        return arch
    raise SetupError(
        "No architecture was given and there is no AMD GPU here to ask. Name the one to compile "
        'for: tvm_miopen_fix.target("gfx1102"), mcpu in a target of your own (-mcpu=gfx1102), or '
        "--arch gfx1102 on the command line."
    )
