"""`tvm-miopen sim`: runs a command on the simulated GPU."""

import argparse
from typing import Any


def add_parser(commands: Any) -> None:
    parser: argparse.ArgumentParser = commands.add_parser("sim")
    parser.add_argument("command", nargs="*")
