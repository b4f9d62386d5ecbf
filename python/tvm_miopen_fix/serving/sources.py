"""Where a session's library comes from: a file, or the cache of compiled models."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ..compiler.cache.content import Model, source_of
from ..compiler.cache.libraries import checked_options, compiled_copy
from ..errors import SetupError
from ..library.checksum import checked_copy
from ..library.manifest import Manifest, read_manifest
from ..rocm.architectures import device_architecture
from ..support.files import ELF_MAGIC, require_file
from ..tvm_compat.releases import installed_generation


class LibraryFile:
    """A library that the user has compiled."""

    def __init__(self, path: Path) -> None:
        manifest = read_manifest(path)
        _require_loadable(path, manifest)
        self.path, self.device = path, manifest.device

    def copy(self, _device_index: int) -> AbstractContextManager[Path]:
        """Gives a `checked_copy` to load."""
        return checked_copy(self.path)


class CachedModel:
    """An ONNX model, whose library the cache has or gets."""

    device = "rocm"

    def __init__(self, source: Path | bytes, options: Mapping[str, Any]) -> None:
        self._source, self._options = source, checked_options(options)
        self.path = source if isinstance(source, Path) else Path("<ONNX model>")

    def copy(self, device_index: int) -> AbstractContextManager[Path]:
        """Gives a `checked_copy` to load, of the library for that GPU."""
        architecture = device_architecture(device_index)
        if architecture is None:
            raise SetupError(
                f"HIP names no architecture for GPU {device_index}. Run `tvm-miopen doctor`."
            )
        return compiled_copy(self._source, architecture, self._options)


Source = LibraryFile | CachedModel


def source_for(given: Model, options: Mapping[str, Any]) -> Source:
    """Tells a library from an ONNX model, and checks what can be checked without a GPU."""
    source = source_of(given)
    if isinstance(source, bytes) or not is_library(source):
        return CachedModel(source, options)
    if options:
        raise ValueError(
            f"{source} is compiled already, so {', '.join(options)} cannot apply to it. Give the "
            "ONNX model, or leave that out."
        )
    return LibraryFile(source)


def is_library(path: Path) -> bool:
    """Tells a compiled library from an ONNX model, by its name or its first bytes."""
    if path.suffix == ".so":
        return True
    return require_file(path, "an ONNX model or a compiled library").startswith(ELF_MAGIC)


def _require_loadable(library: Path, manifest: Manifest) -> None:
    generation = installed_generation()
    if manifest.generation != generation.name:
        raise SetupError(
            f"{library} was compiled with TVM {manifest.tvm_version} "
            f"({manifest.generation.title()}), which the installed TVM "
            f"({generation.name.title()}) cannot load. Use that TVM, or compile it again."
        )
