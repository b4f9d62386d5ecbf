"""Builds an imported model with TVM 0.14 to 0.19."""

import logging
import os
from typing import Any

import tvm
from tvm import relay


def build(imported: Any, target: Any) -> Any:
    # Relay would download tuning logs for its own kernels, and fail where there is no network.
    os.environ.setdefault("TOPHUB_LOCATION", "NONE")
    logging.getLogger("autotvm").setLevel(logging.ERROR)
    # For a shared float expression, the CPU generator writes debug information that LLVM refuses.
    config = {"tir.disable_cse_tir": target.kind.name == "llvm"}
    with tvm.transform.PassContext(opt_level=3, config=config):
        return relay.build(imported, target=target)
