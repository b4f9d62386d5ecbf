"""`tvm-miopen setup`: gets the linker and the device bitcode, for a machine without ROCm."""

import argparse

from ..rocm import compile_tools

SUMMARY = "download the linker and device bitcode that compiling needs, without root"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="download them even if this machine has both"
    )
    parser.set_defaults(handler=_setup)


def _setup(arguments: argparse.Namespace) -> int:
    if arguments.force or not (compile_tools.find_linker() and compile_tools.find_bitcode()):
        print(f"Downloading the compile tools into {compile_tools.tools_dir()}", flush=True)
        compile_tools.download()
    print(f"Linker:         {compile_tools.require_linker()}")
    print(f"Device bitcode: {compile_tools.require_bitcode()}")
    return 0
