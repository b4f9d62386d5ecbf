"""Which LLVM wrote a file of bitcode. No LLVM promises to read a newer one's."""

import re
import string
from pathlib import Path

_MAGIC = b"BC\xc0\xde"
_SIX_BIT_ALPHABET = string.ascii_lowercase + string.ascii_uppercase + string.digits + "._"
# A file opens with its writer's name, after the block's header, one abbreviation and a length.
_NAME_AT_BIT = 12 * 8 + 38


def why_unreadable(path: Path, llvm_version: int) -> str | None:
    """Returns why an LLVM of this major version cannot be trusted with the file, if it cannot."""
    with path.open("rb") as file:
        head = file.read(32)
    if not head.startswith(_MAGIC):
        return f"{path} is not LLVM bitcode"
    bits = int.from_bytes(head, "little") >> _NAME_AT_BIT
    name = "".join(_SIX_BIT_ALPHABET[(bits >> 6 * index) & 63] for index in range(7))
    writer = re.match(r"LLVM(\d+)\.", name)
    if writer and int(writer[1]) > llvm_version:
        return f"{path} was written by LLVM {writer[1]}, but TVM has LLVM {llvm_version}"
    return None
