"""The checksum at the end of a library. A damaged library crashes, or gives wrong results."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..support.files import private_copy

# As docs/dev/formats.md lays it out. Older libraries have none.
_TRAILER = struct.Struct("<I8s")
_MAGIC = b"TVMMIOCK"
_ELF_HEADER = struct.Struct("<40xQ10xHH2x")  # The section table's offset, row size and rows.
_PIECE_BYTES = 1 << 20


def append_checksum(library: Path) -> None:
    """Ends a library that has just been linked with the checksum of all its bytes."""
    with library.open("r+b") as file:
        checksum = _checksum_of_start(file, library.stat().st_size)
        file.write(_TRAILER.pack(checksum, _MAGIC))


@contextmanager
def checked_copy(library: Path) -> Iterator[Path]:
    """Gives a `private_copy` to load, or raises `ValueError` if that is damaged."""
    with private_copy(library) as copy:
        if not is_intact(copy):
            raise damage_error(library)
        yield copy


def damage_error(library: Path) -> ValueError:
    return ValueError(f"{library} is cut short or damaged. Copy it again, or compile it again.")


def is_intact(library: Path) -> bool:
    """Whether the checksum is right, or the library has none and is whole."""
    size = library.stat().st_size
    if size < _ELF_HEADER.size:
        return False
    with library.open("rb") as file:
        table_start, row_bytes, rows = _ELF_HEADER.unpack(file.read(_ELF_HEADER.size))
        trailer_start = file.seek(size - _TRAILER.size)
        checksum, magic = _TRAILER.unpack(file.read())
        if magic == _MAGIC:
            return bool(_checksum_of_start(file, trailer_start) == checksum)
    # The linker puts the section table last, so a few bytes after it are the remains of a trailer.
    table_end = table_start + row_bytes * rows
    return bool(table_start and (table_end == size or table_end < trailer_start))


def _checksum_of_start(file: BinaryIO, size: int) -> int:
    file.seek(0)
    checksum = 0
    for start in range(0, size, _PIECE_BYTES):
        checksum = zlib.crc32(file.read(min(_PIECE_BYTES, size - start)), checksum)
    return checksum
