"""Writes object files that hold only data. An assembler would do, but keeps it all in memory."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# The records of a 64-bit little-endian ELF file.
_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_IDENTITY = b"\x7fELF\x02\x01\x01"
_RELOCATABLE = 1
_BYTES, _SYMBOLS, _STRINGS = 1, 2, 3  # Types of sections.
_IS_LOADED = 2
_GLOBAL_OBJECT = 0x11
_NO_EXECUTABLE_STACK = ".note.GNU-stack"


@contextmanager
def data_object(path: Path, section: str, symbol: str) -> Iterator[BinaryIO]:
    """Writes an object file whose read-only `symbol` is what the block writes to the file given."""
    with path.open("wb") as file:
        file.write(bytes(_HEADER.size))
        yield file
        _finish(file, section, symbol)


def _finish(file: BinaryIO, section: str, symbol: str) -> None:
    size = file.tell() - _HEADER.size
    names = "\0".join(["", section, symbol, _NO_EXECUTABLE_STACK, ".symtab", ".strtab", ""])

    def name(text: str) -> int:
        return names.index(f"\0{text}\0") + 1

    def append(data: bytes) -> tuple[int, int]:
        file.write(bytes(-file.tell() % 8))
        return file.tell(), file.write(data)

    entry = _SYMBOL.pack(name(symbol), _GLOBAL_OBJECT, 0, 1, 0, size)
    symbols, strings = append(bytes(_SYMBOL.size) + entry), append(names.encode())
    # Name, type, flags, address, offset, size, link, info, alignment and the size of an entry.
    rows = [
        (0,) * 10,
        (name(section), _BYTES, _IS_LOADED, 0, _HEADER.size, size, 0, 0, 64, 0),
        (name(".strtab"), _STRINGS, 0, 0, *strings, 0, 0, 1, 0),
        (name(".symtab"), _SYMBOLS, 0, 0, *symbols, 2, 1, 8, _SYMBOL.size),
        (name(_NO_EXECUTABLE_STACK), _BYTES, 0, 0, _HEADER.size, 0, 0, 0, 1, 0),
    ]
    table, _ = append(b"".join(_SECTION.pack(*row) for row in rows))
    with Path("/proc/self/exe").open("rb") as program:  # The object is for this processor.
        _, _, machine, version, _, _, _, flags, *_ = _HEADER.unpack(program.read(_HEADER.size))
    sizes = (_HEADER.size, 0, 0, _SECTION.size, len(rows), 2)
    file.seek(0)
    file.write(_HEADER.pack(_IDENTITY, _RELOCATABLE, machine, version, 0, 0, table, flags, *sizes))
