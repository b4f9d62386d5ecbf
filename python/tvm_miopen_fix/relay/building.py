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
    with tvm.transform.PassContext(opt_level=3):
        return relay.build(imported, target=target)
