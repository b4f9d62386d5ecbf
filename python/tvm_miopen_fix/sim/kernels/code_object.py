"""Builds the ELF libraries that the simulated GPU loads; native/kernel/abi.h has their format."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_TARGET = "amdgcn-amd-amdhsa--"
_ANY_ARCHITECTURE = "_" * 16
_FLAGS = [
    *("-std=c++17", "-O2", "-mavx2", "-mfma", "-mf16c", "-w", "-fpermissive"),
    *("-fno-strict-aliasing", "-fno-exceptions", "-fno-gnu-unique", "-fvisibility=hidden"),
    *("-fPIC", "-shared", "-s", "-nostdlib", "-Wl,-Bsymbolic", "-Wl,--no-undefined"),
]
_LIBRARIES = ["-Wl,--as-needed", "-lm", "-lc", "-lgcc"]


@dataclass(frozen=True)
class Kernel:
    name: str
    max_work_group_size: str  # A C++ expression.
    cooperates: bool


def preprocess(header: str, arguments: Sequence[str | Path]) -> str:
    """The C++ source that `arguments` name, after one of the simulator's headers."""
    folder = os.environ["TVM_MIOPEN_SIM_HEADERS"]
    options = ["-std=c++17", "-E", "-P", "-w", "-x", "c++", f"-I{folder}", "-include", header]
    return _compile(*options, *arguments)


def build(source: str, kernels: Sequence[Kernel], architecture: str, objects: bytes = b"") -> bytes:
    """Compiles preprocessed `source` and links it with an object file, unless that is cached."""
    source += _exports(kernels)
    cache = Path(os.environ["TVM_MIOPEN_SIM_KERNEL_CACHE"])
    cached = cache / hashlib.sha256(f"{_FLAGS}{source}".encode() + objects).hexdigest()
    if not cached.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            inputs = [Path(scratch, "kernels.ii")]
            inputs[0].write_text(source)
            if objects:
                inputs.append(Path(scratch, "kernels.o"))
                inputs[1].write_bytes(objects)
            _compile(*_FLAGS, *inputs, *_LIBRARIES, "-o", Path(scratch, "kernels.so"))
            Path(scratch, "kernels.so").replace(cached)
    # Named last, so that one compilation serves every architecture.
    named = architecture.ljust(len(_ANY_ARCHITECTURE), "\0")
    return cached.read_bytes().replace(
        (_TARGET + _ANY_ARCHITECTURE).encode(), (_TARGET + named).encode()
    )


def _exports(kernels: Sequence[Kernel]) -> str:
    export = 'extern __attribute__((visibility("default"))) const'
    lines = [
        '\nextern "C" {',
        "hipsim::WorkItem hipsim_item;",
        f'{export} char hipsim_target[] = "{_TARGET}{_ANY_ARCHITECTURE}";',
    ]
    lines += [
        f"{export} hipsim::Kernel hipsim_kernel_{kernel.name} = hipsim::Entry<{kernel.name}>"
        f"::Describe({kernel.max_work_group_size}, {int(kernel.cooperates)});"
        for kernel in kernels
    ]
    return "\n".join([*lines, "}\n"])


def _compile(*arguments: str | Path) -> str:
    result = subprocess.run(["g++", *arguments], capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"The simulated GPU cannot run these kernels:\n{result.stderr[:4000]}")
    return result.stdout
