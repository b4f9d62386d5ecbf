"""`tvm-miopen sim`: runs a command on the simulated GPU."""

import argparse
import os
import shutil
import signal
from pathlib import Path

from ..control import native
from ..rocm.architectures import architectures_named, is_generic

SUMMARY = "run a command on a simulated AMD GPU"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Runs a command with the real MIOpen on a GPU that the CPU simulates."
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    parser.add_argument("--rocm", help="7.2 or 6.4 (default: the newest that can be had)")
    parser.add_argument(
        "--arch",
        action="append",
        help="architecture or card, or one for each GPU with commas between (default: gfx1102)",
    )
    parser.add_argument("--devices", type=int, help="GPUs (default: one for each architecture)")
    parser.add_argument("--memory", default="8GiB", help="of each GPU (default: %(default)s)")
    parser.add_argument(
        "--no-launch", action="store_true", help="kernels do nothing: for timing the host"
    )
    parser.add_argument(
        "--interleave", action="store_true", help="streams take turns: shows shared buffers"
    )
    parser.add_argument(
        "--fault", action="append", default=[], help="imitate a fault of ROCm, such as gemm"
    )
    parser.add_argument(
        "--winner", help="of every contest: library (the default), own, or a tiling's number"
    )
    parser.add_argument(
        "--prefix", action="store_true", help="print the folder with headers and libraries"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.set_defaults(handler=_run)


def _run(arguments: argparse.Namespace) -> int:
    from ..sim.device import FAULTS, WINNERS
    from ..sim.environment import Machine, simulated_environment
    from ..sim.installation import install

    if arguments.prefix:
        print(install(arguments.rocm).folder)
        return 0
    architectures = _architectures(arguments.arch or ["gfx1102"])
    devices = len(architectures) if arguments.devices is None else arguments.devices
    if not 0 <= devices <= 16:
        raise ValueError(f"--devices takes a number from 0 to 16, not {devices}.")
    if len(architectures) > max(devices, 1):
        raise ValueError(f"--arch names {len(architectures)} GPUs, but --devices is {devices}.")
    if unknown := [name for name in arguments.fault if name not in FAULTS]:
        raise ValueError(f"--fault takes one of {', '.join(FAULTS)}, not {unknown[0]!r}.")
    winner = arguments.winner or os.environ.get("TVM_MIOPEN_SIM_WINNER") or "library"
    if winner not in WINNERS:
        raise ValueError(f"--winner takes library, own or a number from 0 to 9, not {winner!r}.")
    machine = Machine(
        architectures,
        devices,
        _memory_bytes(arguments.memory),
        arguments.no_launch,
        arguments.interleave,
        tuple(arguments.fault),
        winner,
    )
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise ValueError("No command was given. Try: tvm-miopen sim -- python program.py")
    program = shutil.which(command[0])
    if program is None:
        raise ValueError(f"{command[0]!r} is not an executable file or a program on PATH.")

    installation = install(arguments.rocm)
    with Path(program).open("rb") as file:
        if file.read(4) == b"\x7fELF":
            command = installation.command(str(Path(program).resolve()), command)
            program = command[0]
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, command, simulated_environment(installation, machine))


def _architectures(options: list[str]) -> tuple[str, ...]:
    if len(options) > 1:
        raise ValueError(
            f"--arch is given more than once. For several GPUs, give --arch {','.join(options)}."
        )
    architectures = architectures_named(options[0])
    if family := next(filter(is_generic, architectures), None):
        raise ValueError(f"{family} is a family of GPUs. Simulate one of them, such as gfx1100.")
    return architectures


def _memory_bytes(text: str) -> int:
    size: int | None = native().parse_size(text)
    if size is None:
        raise ValueError(f"--memory takes a size such as 512MiB or 8G, not {text!r}.")
    return size
