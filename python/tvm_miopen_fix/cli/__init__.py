"""The `tvm-miopen` command. Each subcommand is a module with `add_parser`."""

import argparse
import signal
import sys
from collections.abc import Sequence

from ..errors import SetupError
from . import bench, compile, doctor, run, setup, sim, tune

_COMMANDS = (compile, run, tune, bench, doctor, setup, sim)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tvm-miopen", description="Run convolutional networks on AMD GPUs from Apache TVM."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands)
    arguments = parser.parse_args(argv)
    try:
        status: int = arguments.handler(arguments)
    except (SetupError, ValueError, OSError) as error:
        print(f"tvm-miopen: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
