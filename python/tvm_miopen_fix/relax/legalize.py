"""Turns operators into kernels that are right in half precision and stay inside their tensors."""

from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax
from tvm.relax.backend.rocm import pipeline as stock

from ..lowering.index_guards import guard_indices
from .passes import named, rewriting
from .scans import legalize_scan
from .wide_kernels import widen_kernel
from .wide_operators import legalize_in_float32
from .wide_statistics import widen_statistics


def legalize_passes(target: Any) -> list[Any]:
    """The passes that take the place of TVM's library dispatch and `LegalizeOps`."""
    return [
        relax.transform.ConvertToDataflow(),  # Casts fuse only inside dataflow blocks.
        rewriting("LegalizeScans", legalize_scan),
        *stock.library_dispatch_passes(target),
        named("WidenStatistics", widen_statistics),
        rewriting("LegalizeInFloat32", legalize_in_float32),
        relax.transform.LegalizeOps(),
        _for_each_kernel("WidenKernels", widen_kernel),
        _for_each_kernel(
            "GuardIndices", lambda kernel: kernel.with_body(guard_indices(kernel.body))
        ),
    ]


def _for_each_kernel(name: str, transform: Callable[[Any], Any]) -> Any:
    return tvm.tirx.transform.prim_func_pass(
        lambda function, _mod, _context: transform(function), opt_level=0, name=name
    )
