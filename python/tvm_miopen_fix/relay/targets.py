"""Fixes the two things that TVM guesses about a ROCm target."""

import logging

import tvm
from tvm.target import Target

from ..offload.target_queries import wavefront_size
from ..rocm.architectures import first_architecture, present_architecture
from ..tvm_compat import types

_log = logging.getLogger(__name__)
# Stands for a missing -mcpu until the target is used. Merely to parse one, as `tvm.testing` does,
# is no mistake, and TVM would drop the message of an error raised there.
_NO_GPU = "gfxunknown"

_canon_target = Target.canon_target


def install() -> None:
    # TVM asks this when -mcpu is missing. Its own answer is gfx900 unless `rocminfo` runs.
    tvm.register_func(
        "tvm_callback_rocm_get_arch", lambda: first_architecture() or _NO_GPU, override=True
    )
    # Every way to compile passes its target through here.
    Target.canon_target = staticmethod(lambda target: _mended(_canon_target(target)))


def uses_miopen(target: types.Target | None) -> bool:
    return target is not None and target.kind.name == "rocm" and "miopen" in target.libs


def _mended(target: Target | None) -> Target | None:
    if target is None or target.kind.name != "rocm":
        return target
    if target.mcpu == _NO_GPU:
        target = Target({**target.export(), "mcpu": present_architecture()})
    # TVM assumes 64 lanes. On RDNA its reductions would then lose half of their terms.
    lanes = wavefront_size(target)
    if target.thread_warp_size == lanes:
        return target
    _log.info("Compiling for %s with %d lanes", target.mcpu, lanes)
    return Target({**target.export(), "thread_warp_size": lanes})
