"""Packs a model's builds for several architectures into one object, with equal weights once.

docs/dev/formats.md has the layout, and src/runtime/relax/session/variants.cc reads it.
"""

import hashlib
import json
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import tvm

from ..support.files import temporary_folder
from ..tvm_compat.types import TvmObject
from .export import export_library, modules_object

_KIND = b"tvm_miopen_fix.variants"
_SIZE = struct.Struct("<Q")
# How tvm-ffi lists one module with no imports: the size of all that follows, the tree's two
# offsets and no children, the module's kind, and the size of its bytes.
_ONE_MODULE = struct.Struct(f"<Q 3Q Q Q{len(_KIND)}s Q")


class VariantPacker:
    """Writes each build as it comes, so that memory holds the weights of only one."""

    def __init__(self, file: BinaryIO) -> None:
        self.variants: list[dict[str, object]] = []
        self._file, self._start = file, file.tell()
        self._offsets: dict[bytes, int] = {}  # By the digest of what is there.

    def add(self, architecture: str, built: TvmObject) -> None:
        """Adds the result of `tvm.compile`, which loses its weights."""
        weights = []

        def take(constant: int, dtype: str, shape: Sequence[int], data: bytes) -> None:
            place = {"constant": constant, "offset": self._store(data)}
            weights.append(place | {"dtype": str(dtype), "shape": list(shape)})

        tvm.get_global_func("tvm_miopen_fix.variants.take_weights")(built.mod, take)
        with temporary_folder() as folder:
            export_library(built, folder / "variant.so")
            code = (folder / "variant.so").read_bytes()
        place = {"offset": self._store(code), "size": len(code)}
        self.variants.append({"architecture": architecture, **place, "weights": weights})

    def _store(self, data: bytes) -> int:
        digest = hashlib.sha256(data).digest()
        if digest not in self._offsets:
            self._offsets[digest] = self._file.tell() - self._start
            self._file.write(data)
        return self._offsets[digest]


@contextmanager
def packing_variants(path: Path) -> Iterator[VariantPacker]:
    """Writes an object file with the builds that the block adds."""
    with modules_object(path) as file:
        start = file.tell()
        file.write(bytes(_ONE_MODULE.size))
        yield (packer := VariantPacker(file))
        index = json.dumps({"variants": packer.variants}).encode()
        file.write(index + _SIZE.pack(len(index)))
        size = file.tell() - start
        tree, payload = (2, 0, 0, 0), size - _ONE_MODULE.size
        file.seek(start)
        file.write(_ONE_MODULE.pack(size - _SIZE.size, *tree, len(_KIND), _KIND, payload))
        file.seek(start + size)
