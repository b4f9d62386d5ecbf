"""Compiles MIOpen's own HIP and OpenCL sources as C++ for the CPU."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .code_object import Kernel, build, preprocess

# What clang declares for a kernel that states no bound.
_HIP_WORK_GROUP_SIZE = "1024"
_OPENCL_WORK_GROUP_SIZE = "256"

_BOUND = re.compile(r"HIPSIM_BOUND(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))")
_KERNEL_HEAD = re.compile(
    rf"HIPSIM_KERNEL[^;{{}}]*?\bvoid\s+(?:{_BOUND.pattern}\s*)?(?P<name>\w+)\s*\("
)


def compile_source(path: Path, definitions: Sequence[str], architecture: str) -> bytes:
    opencl = path.suffix == ".cl"
    header = "opencl_dialect.h" if opencl else "hip_dialect.h"
    faults = os.environ.get("TVM_MIOPEN_SIM_FAULTS", "").split(",")
    if "softmax-beta" in faults and "Softmax" in path.name:
        definitions = [*definitions, "-DUSE_BETA=1"]
    source = preprocess(header, ["-I.", *definitions, path])
    kernels = _find_kernels(source, _OPENCL_WORK_GROUP_SIZE if opencl else _HIP_WORK_GROUP_SIZE)
    source = _BOUND.sub("", source).replace("HIPSIM_KERNEL", "inline")
    source = re.sub(r"(?m)^#pragma.*", "", source)
    return build(_opencl_to_cpp(source) if opencl else source, kernels, architecture)


def _find_kernels(source: str, default_size: str) -> list[Kernel]:
    cooperates = "hipsim_item.barrier()" in source
    kernels = []
    for head in _KERNEL_HEAD.finditer(source):
        declaration_start = max(source.rfind(end, 0, head.start()) for end in ";}")
        bound = _BOUND.search(source, declaration_start, head.end())
        size = f"hipsim::Volume{bound[1]}" if bound else default_size
        kernels.append(Kernel(head["name"], size, cooperates))
    return kernels


def _opencl_to_cpp(source: str) -> str:
    source = source.replace("(ushort2)(", "make_ushort2(")
    # Groups run one after another, so a static variable is local memory. Pointers need no mark.
    source = re.sub(r"HIPSIM_LOCAL(?=[^;*()]*[;\[])", "static", source)
    return source.replace("HIPSIM_LOCAL", "")
