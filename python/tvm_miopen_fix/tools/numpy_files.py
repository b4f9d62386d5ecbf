"""Reads NumPy's .npy and .npz files, without believing the sizes that their headers claim."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from ..library.signature import format_shape
from ..support.arrays import Array
from ..support.files import NPY_MAGIC

_BEST_DEFLATION = 1032  # No stream of deflate unpacks to more times its length.
_HEADER_READERS = {
    1: np.lib.format.read_array_header_1_0,
    2: np.lib.format.read_array_header_2_0,
}
# What NumPy's parser of headers, and Python's reader of archives, raise for a damaged file.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, EOFError, OverflowError, SyntaxError, RuntimeError),
    *(OSError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


class _NotArraysError(Exception):
    """The file is whole, but holds something else. The message continues the file's name."""


def read_npy(path: Path) -> Array:
    with _explaining(path), path.open("rb") as file:
        return _read_array(file, path.stat().st_size)


def read_npz(path: Path) -> dict[str, Array]:
    with _explaining(path), zipfile.ZipFile(path) as archive:
        most = path.stat().st_size * _BEST_DEFLATION
        if sum(member.file_size for member in archive.infolist()) > most:
            raise ValueError("it claims to hold more than an archive of its size can")
        return {
            member.filename.removesuffix(".npy"): _read_member(archive, member)
            for member in archive.infolist()
        }


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as file:
            if file.read(len(NPY_MAGIC)) == NPY_MAGIC:
                file.seek(0)
                return _read_array(file, member.file_size)
    raise _NotArraysError("is a zip archive, but not one written by numpy.savez.")


def _read_array(file: IO[bytes], length: int) -> Array:
    version, _ = np.lib.format.read_magic(file)
    # Version 3 differs only in the encoding of the names of fields.
    shape, _, dtype = _HEADER_READERS[min(version, 2)](file)
    if dtype.hasobject:
        raise _NotArraysError(
            "holds Python objects, not arrays of numbers. "
            "Save it with numpy.savez(path, **{name: array})."
        )
    if (held := length - file.tell()) < math.prod(shape) * dtype.itemsize:
        raise ValueError(f"its header says {dtype} {format_shape(shape)}, but {held} bytes follow")
    file.seek(0)
    array: Array = np.lib.format.read_array(file, allow_pickle=False)
    return array


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except _NotArraysError as error:
        raise ValueError(f"{path} {error}") from error
    except MemoryError as error:
        raise ValueError(
            f"{path} asks for more memory than there is. Use smaller inputs."
        ) from error
    except _DAMAGE as error:
        raise ValueError(f"{path} is cut short or damaged ({error}). Save it again.") from error
