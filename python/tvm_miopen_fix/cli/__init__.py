"""The `tvm-miopen` command. Each subcommand is a module with `SUMMARY` and `add_arguments`."""

import argparse
import logging
import signal
import sys
import traceback
from collections.abc import Sequence

from .. import __version__
from ..errors import SetupError
from ..support import early_interrupts
from . import bench, compile, doctor, inspect, run, setup, sim, tune, verify
from .signals import stopping_on_signals

_COMMANDS = (compile, inspect, verify, run, tune, bench, doctor, setup, sim)
# The others examine or change the environment, which must stay as the user has it.
_MODEL_COMMANDS = ("compile", "verify", "run", "tune", "bench")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if arguments.verbose:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("tvm_miopen_fix").setLevel(logging.DEBUG)
    try:
        early_interrupts.hand_over()
        return _handle(arguments)
    except (SetupError, ValueError, OSError) as error:
        if arguments.verbose:
            traceback.print_exception(error)
        print(f"tvm-miopen: error: {error}", file=sys.stderr)
        return 1
    except MemoryError as error:
        print(f"tvm-miopen: error: Out of memory. Use smaller inputs. {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tvm-miopen", description="Run convolutional networks on AMD GPUs from Apache TVM."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", dest="subcommand", required=True)
    for command in _COMMANDS:
        name, summary = command.__name__.rpartition(".")[2], command.SUMMARY
        subparser = commands.add_parser(name, help=summary, description=summary)
        command.add_arguments(subparser)
        subparser.add_argument(
            "--verbose", action="store_true", help="log each decision, and show errors in full"
        )
    return parser


def _handle(arguments: argparse.Namespace) -> int:
    if arguments.subcommand not in _MODEL_COMMANDS:
        return int(arguments.handler(arguments))
    with stopping_on_signals(with_children_files=arguments.subcommand == "compile"):
        return int(arguments.handler(arguments))
