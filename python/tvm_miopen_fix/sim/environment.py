"""The environment variables that put a process on the simulated GPU, and take it off again."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from ..architectures import wavefront_size
from ..paths import cache_dir
from .installation import SOURCE_DIR, Installation

_ADDED = "TVM_MIOPEN_SIM_ADDED"

# The other solvers are AMD assembly, or use instructions that a CPU does not have.
_SOLVERS_LEFT_OUT = (
    "MIOPEN_DEBUG_ATTN_SOFTMAX",
    "MIOPEN_DEBUG_CONV_FFT",
    "MIOPEN_DEBUG_CONV_WINOGRAD",
    "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM",
    "MIOPEN_DEBUG_GCN_ASM_KERNELS",
    "MIOPEN_DEBUG_OPENCL_CONVOLUTIONS",
)


@dataclass(frozen=True)
class Machine:
    """What to simulate."""

    architecture: str
    devices: int
    memory_bytes: int
    no_launch: bool
    interleave: bool


def active() -> bool:
    """Whether this process runs under `tvm-miopen sim`."""
    return _ADDED in os.environ


def host_environment() -> dict[str, str]:
    """This process's environment without what `tvm-miopen sim` added to it."""
    environment = dict(os.environ)
    for name, value in json.loads(environment.pop(_ADDED, "{}")).items():
        if environment.get(name) == value:
            del environment[name]
    return environment


def simulated_environment(installation: Installation, machine: Machine) -> dict[str, str]:
    """This process's environment, changed to simulate `machine`."""
    host = host_environment()
    # Timings from launches that did nothing must not choose solvers for launches that do.
    mode = machine.architecture + ("-no-launch" if machine.no_launch else "")
    state = installation.folder / "miopen" / mode
    defaults = {
        "MIOPEN_USER_DB_PATH": state / "db",
        "MIOPEN_CUSTOM_CACHE_DIR": state / "cache",
        **dict.fromkeys(_SOLVERS_LEFT_OUT, 0),
        "TVM_MIOPEN_SIM_KERNEL_CACHE": cache_dir() / "sim" / "kernels",
    }
    settings = {
        "LD_AUDIT": installation.library_dir / "libhipsim_enter.so",
        "TVM_MIOPEN_SIM_LOADER": installation.loader,
        "TVM_MIOPEN_SIM_LIBRARY_PATH": installation.library_path,
        "TVM_MIOPEN_SIM_HEADERS": SOURCE_DIR / "kernel",
        "TVM_MIOPEN_SIM_COMPILER": _compiler_command(),
        "TVM_MIOPEN_SIM_ARCH": machine.architecture,
        "TVM_MIOPEN_SIM_WAVEFRONT": wavefront_size(machine.architecture),
        "TVM_MIOPEN_SIM_DEVICES": machine.devices,
        "TVM_MIOPEN_SIM_MEMORY": machine.memory_bytes,
        "TVM_MIOPEN_SIM_NO_LAUNCH": int(machine.no_launch),
        "TVM_MIOPEN_SIM_INTERLEAVE": int(machine.interleave),
    }
    unset = {name: value for name, value in defaults.items() if name not in host}
    added = {name: str(value) for name, value in (unset | settings).items()}
    return host | added | {_ADDED: json.dumps(added)}


def _compiler_command() -> str:
    # `kernels` runs as a package of its own: importing ours may import TVM, which takes seconds.
    search_path = f"PYTHONPATH={Path(__file__).parent}"
    unset = ["-u", "LD_AUDIT", "-u", "LD_PRELOAD"]
    return shlex.join(["env", *unset, search_path, sys.executable, "-S", "-m", "kernels"])
