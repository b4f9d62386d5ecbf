"""Writes the builds of a model and its manifest as one library, whole or not at all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..library.checksum import append_checksum
from ..library.manifest import Manifest, write_object
from ..rocm.linking import link_library
from ..support.files import replacing, temporary_folder
from ..tvm_compat.errors import explaining_tvm_errors
from ..tvm_compat.releases import RELAY, installed_generation
from ..tvm_compat.types import TvmObject

_FAILURE = "Cannot link the library"


class OneBuild:
    """Writes a library as TVM lays it out."""

    def __init__(self, library: Path) -> None:
        self._library = library

    def add(self, architecture: str | None, executable: TvmObject) -> None:
        self._executable = executable

    def finish(self, manifest: Manifest) -> None:
        with explaining_tvm_errors(_FAILURE), replacing(self._library) as draft:
            write_object(manifest, record := draft.with_name("manifest.o"))
            self._link(draft, record)
            append_checksum(draft)

    def _link(self, draft: Path, manifest: Path) -> None:
        if installed_generation() is RELAY:
            self._executable.export_library(str(draft), addons=[str(manifest)])
        else:
            from ..relax.export import export_library

            export_library(self._executable, draft, [manifest])


class SeveralBuilds(OneBuild):
    """Writes a library that picks the build for its GPU when it is loaded."""

    def __init__(self, library: Path, folder: Path, packing: ExitStack) -> None:
        from ..relax.variants import packing_variants

        super().__init__(library)
        self._variants, self._packing = folder / "variants.o", packing
        self._packer = packing.enter_context(packing_variants(self._variants))

    def add(self, architecture: str | None, executable: TvmObject) -> None:
        with explaining_tvm_errors(_FAILURE):
            self._packer.add(str(architecture), executable)

    def _link(self, draft: Path, manifest: Path) -> None:
        self._packing.close()
        link_library(draft, [self._variants, manifest])


@contextmanager
def writing_library(library: Path, *, several: bool) -> Iterator[OneBuild]:
    """Yields a writer. `add` each build to it, and then `finish` it."""
    if not several:
        yield OneBuild(library)
        return
    with temporary_folder() as folder, ExitStack() as packing:
        yield SeveralBuilds(library, folder, packing)
