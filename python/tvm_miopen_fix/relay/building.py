"""Builds an imported model with TVM 0.14 to 0.19."""

import logging
import os
from contextlib import nullcontext

import tvm
from tvm import relay

from ..tvm_compat.types import IRModule, Target, TvmObject
from .blame import blaming_a_node
from .flags import lowering_checks


def build(imported: IRModule, target: Target) -> TvmObject:
    # Relay would download tuning logs for its own kernels, and fail where there is no network.
    os.environ.setdefault("TOPHUB_LOCATION", "NONE")
    logging.getLogger("autotvm").setLevel(logging.ERROR)
    # For a shared float expression, the CPU generator writes debug information that LLVM refuses.
    config = {"tir.disable_cse_tir": target.kind.name == "llvm"}
    checks = lowering_checks if target.kind.name == "rocm" else nullcontext
    with (
        tvm.transform.PassContext(opt_level=3, config=config),
        checks(),
        blaming_a_node(imported, lambda part: relay.build(part, target=target)),
    ):
        built: TvmObject = relay.build(imported, target=target)
    return built
