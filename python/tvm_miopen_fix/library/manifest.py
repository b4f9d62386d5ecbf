"""The record that a compiled library carries about itself.

It is JSON in an ELF section, so it can be read on a machine that cannot load the library, and TVM
needs to know nothing of it. Libraries are kept for ever: add fields freely, but raise the version
for a change that an older reader must not ignore, and go on reading the older versions.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..support.files import ELF_MAGIC, require_kind
from .calls import CallNote
from .checksum import damage_error, is_intact
from .data_objects import data_object
from .metadata import ModelMetadata
from .options import CompileOptions
from .signature import TensorSpec

_VERSION = 2
_SECTION = ".tvm_miopen.manifest"
_SYMBOL = "tvm_miopen_manifest"
_LATER_FIELDS = ("fp16", "layout", "depthwise", "kernels")


@dataclass(frozen=True)
class Variant:
    """What differs between the architectures of a library. `Manifest` explains the fields."""

    architecture: str | None
    convolutions: int
    contests: int
    calls: tuple[CallNote, ...] = field(repr=False)


@dataclass(frozen=True)
class Manifest:
    """Describes a library as it runs on `architecture`. As it is read, that is its first."""

    generation: str  # "relay" or "relax"
    tvm_version: str
    device: str  # TVM's name for the kind of device: "rocm" or "cpu".
    architecture: str | None
    convolutions: int  # Those in one inference that MIOpen may run, with or without a contest.
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    # The options of `compile_onnx`. The defaults describe libraries that do not record them.
    fp16: bool = False
    layout: str = "auto"
    depthwise: str = "miopen"
    keep_fp32: tuple[str, ...] = ()
    kernels: str = "miopen"
    contests: int = 0  # The layers in one inference where our kernels compete with a library.
    calls: tuple[CallNote, ...] = field(default=(), repr=False)  # In order. Only Relax has them.
    metadata: ModelMetadata = field(default_factory=ModelMetadata, repr=False)
    others: tuple[Variant, ...] = ()  # For the library's other architectures.

    @property
    def variants(self) -> tuple[Variant, ...]:
        """One for each architecture of the library, starting with `architecture`."""
        own = Variant(self.architecture, self.convolutions, self.contests, self.calls)
        return (own, *self.others)

    @property
    def architectures(self) -> tuple[str, ...]:
        """All that the library has code for."""
        return tuple(v.architecture for v in self.variants if v.architecture)

    def for_architecture(self, name: str) -> "Manifest":
        """Describes the same library as it runs on another of its `architectures`."""
        variants = list(self.variants)
        chosen = variants.pop(self.architectures.index(name))
        return replace(self, **vars(chosen), others=tuple(variants))

    @property
    def options(self) -> CompileOptions:
        """The options that compile another model for the same device, shapes and types."""
        fixed = {s.name: tuple(map(int, s.shape or ())) for s in self.inputs if s.is_static}
        return CompileOptions(
            self.architecture,
            fixed,
            self.fp16,
            self.layout,
            self.depthwise,
            self.device,
            self.keep_fp32,
            self.kernels,
        )


def write_object(manifest: Manifest, path: Path) -> None:
    """Writes an object file that puts the manifest into the library that it is linked into."""
    fields = asdict(manifest)
    del fields["others"]
    version = 1  # Which older releases read too.
    if manifest.others:
        version = _VERSION
        fields = {name: fields[name] for name in fields if name not in Variant.__annotations__}
        fields["variants"] = list(map(asdict, manifest.variants))
    with data_object(path, _SECTION, _SYMBOL) as file:
        file.write(json.dumps({"version": version, **fields}).encode("ascii") + b"\0")


def read_manifest(library: Path) -> Manifest:
    require_kind(library, "a library made by `tvm-miopen compile`", ELF_MAGIC)
    try:
        return _parse(library)
    except Exception as error:  # Damage makes the reader of ELF fail in any way.
        if not is_intact(library):
            raise damage_error(library) from error
        raise


def _parse(library: Path) -> Manifest:
    try:
        fields = json.loads(_read_section(library).rstrip(b"\0"))
        if fields["version"] > _VERSION:
            raise ValueError(f"{library} was made by a newer tvm-miopen-fix. Upgrade this one.")
        first, *others = map(_variant, fields["variants"] if fields["version"] > 1 else [fields])
        return Manifest(
            generation=fields["generation"],
            tvm_version=fields["tvm_version"],
            device=fields["device"],
            **vars(first),
            others=tuple(others),
            inputs=tuple(map(_tensor_spec, fields["inputs"])),
            outputs=tuple(map(_tensor_spec, fields["outputs"])),
            **{name: fields[name] for name in _LATER_FIELDS if name in fields},
            keep_fp32=tuple(fields.get("keep_fp32", ())),
            metadata=ModelMetadata.parse(fields.get("metadata", {})),
        )
    except (ELFError, KeyError, TypeError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise damage_error(library) from error


def _read_section(library: Path) -> bytes:
    with library.open("rb") as file:
        section = ELFFile(file).get_section_by_name(_SECTION)
        if section is None:
            raise ValueError(
                f"{library} was not made by `tvm-miopen compile`, so the names and shapes of its "
                "inputs are unknown. Load it with tvm.runtime.load_module instead."
            )
        return bytes(section.data())


def _variant(fields: dict[str, Any]) -> Variant:
    calls = tuple(map(CallNote.parse, fields.get("calls", ())))
    return Variant(fields["architecture"], fields["convolutions"], fields.get("contests", 0), calls)


def _tensor_spec(fields: dict[str, Any]) -> TensorSpec:
    shape = fields["shape"]
    return TensorSpec(fields["name"], fields["dtype"], None if shape is None else tuple(shape))
