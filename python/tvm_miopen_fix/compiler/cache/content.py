"""An ONNX model in any of the forms that users give, and the digest of what is in it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ...support.files import require_file
from ...tvm_compat.releases import require_onnx

if TYPE_CHECKING:
    import onnx

Model: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto"

_PIECE_BYTES = 1 << 20
# Every tensor whose values are in another file has this word in it.
_EXTERNAL_MARK = b"location"


@dataclass(frozen=True)
class Content:
    """Two of these for one file are equal only if nothing has written to it in between."""

    digest: str
    stamps: tuple[tuple[int, int], ...] = ()  # From `stamp_of`, for each file.


def source_of(model: Model) -> Path | bytes:
    """Returns the model's path, or a copy of its bytes, which the caller can no longer change."""
    if isinstance(model, str | os.PathLike):
        return Path(os.fsdecode(model))
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    require_onnx()
    import onnx
    from google.protobuf.message import EncodeError  # type: ignore[import-untyped, unused-ignore]

    if not isinstance(model, onnx.ModelProto):
        raise ValueError(
            f"The model is a {type(model).__name__}. Give the path of a library or of an ONNX "
            "file, the bytes of an ONNX file, or an onnx.ModelProto."
        )
    try:
        return bytes(model.SerializeToString(deterministic=True))
    except (EncodeError, ValueError) as error:
        raise ValueError(
            f"The model cannot be serialised ({error}). If it is over 2 GiB, save it with "
            "save_as_external_data=True, and give its path."
        ) from error


def content_of(source: Path | bytes) -> Content:
    """Reads the model and its external weights. It parses only a model that may have such."""
    if isinstance(source, bytes):
        return Content(hashlib.sha256(source).hexdigest())
    require_file(source, "an ONNX model")
    stamps = [stamp_of(source)]
    data = source.read_bytes()
    digests, may_have_weights = [hashlib.sha256(data).hexdigest()], _EXTERNAL_MARK in data
    del data
    for file in _weight_files(source) if may_have_weights else ():
        stamps.append(stamp_of(file))
        digests.append(digest_of_file(file))
    return Content("+".join(digests), tuple(stamps))


def stamps_of(model: Path) -> dict[Path, tuple[int, int]]:
    """Returns the `stamp_of` the model's file and of each file with its weights."""
    stamps = {model: stamp_of(model)}
    if _EXTERNAL_MARK in model.read_bytes():
        stamps |= {file: stamp_of(file) for file in _weight_files(model)}
    return stamps


def _weight_files(model: Path) -> list[Path]:
    require_onnx()
    from ...frontend.onnx.reader import weight_files

    return weight_files(model)


def digest_of_file(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while piece := stream.read(_PIECE_BYTES):
            digest.update(piece)
    return digest.hexdigest()


def stamp_of(file: Path) -> tuple[int, int]:
    """Returns a file's inode and time of last change, which every write moves."""
    status = file.stat()
    return status.st_ino, status.st_ctime_ns
