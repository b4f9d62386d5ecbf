"""`tvm-miopen inspect`: what a library takes, gives and runs on."""

import argparse
from typing import TYPE_CHECKING

from . import options

if TYPE_CHECKING:
    from ..library.manifest import Manifest
    from ..library.metadata import ModelMetadata

SUMMARY = "show a library's signature, options, architectures and metadata; needs no GPU"

_LONGEST_VALUE = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=options.path, metavar="MODEL.so", help="made by `compile`")
    parser.set_defaults(handler=_inspect)


def _inspect(arguments: argparse.Namespace) -> int:
    from ..library.checksum import damage_error, is_intact
    from ..library.manifest import read_manifest
    from .terminal import format_bytes, print_signature, print_table

    library = arguments.library
    manifest = read_manifest(library)
    if not is_intact(library):
        raise damage_error(library)
    print(
        f"{library} ({format_bytes(library.stat().st_size)}) was compiled with TVM "
        f"{manifest.tvm_version} ({manifest.generation.title()}).\n"
    )
    print_signature(manifest)
    print()
    print_table(("Option", "Value"), _options(manifest))
    print()
    print_table(
        ("Architecture", "Convolutions that MIOpen may run", "Contests"),
        [(v.architecture or "CPU", v.convolutions, v.contests) for v in manifest.variants],
    )
    if rows := _metadata(manifest.metadata):
        print()
        print_table(("Metadata", "Value"), rows)
    return 0


def _options(manifest: "Manifest") -> list[tuple[str, str]]:
    return [
        ("--fp16", "yes" if manifest.fp16 else "no"),
        *(("--keep-fp32", pattern) for pattern in manifest.keep_fp32),
        ("--layout", manifest.layout),
        ("--depthwise", manifest.depthwise),
        ("--kernels", manifest.kernels),
    ]


def _metadata(metadata: "ModelMetadata") -> list[tuple[str, str]]:
    fields = [(name, str(v)) for name, v in vars(metadata).items() if v and name != "properties"]
    return [(_short(key), _short(text)) for key, text in (*fields, *metadata.properties.items())]


def _short(text: str) -> str:
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:_LONGEST_VALUE]}... ({len(text):,} characters)"
