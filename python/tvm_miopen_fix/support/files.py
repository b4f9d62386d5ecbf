"""Checks on the files that users name, and writing that never leaves half a file."""

import ctypes
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .full_disk import naming_full_disk

ELF_MAGIC = b"\x7fELF"
ZIP_MAGIC = b"PK"
NPY_MAGIC = b"\x93NUMPY"

_KIND_BY_MAGIC = {
    ELF_MAGIC: "a compiled library",
    ZIP_MAGIC: "a zip archive (such as .npz, or a PyTorch checkpoint)",
    NPY_MAGIC: "a NumPy array",
    b"\x1f\x8b": "a gzip archive",
    b"\x89HDF": "an HDF5 file (such as a Keras model)",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"\x08": "an ONNX model",  # The tag of the first field, ir_version.
}
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"

_MFD_CLOEXEC = 1

_temporary_folders: set[str] = set()


def require_file(path: Path, wanted: str) -> bytes:
    """Refuses what cannot be `wanted`, whatever its format. Returns the file's first bytes."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder, not {wanted}.")
    if not path.exists():
        raise ValueError(f"{path} does not exist. Expected {wanted}.")
    if not path.is_file():
        raise ValueError(f"{path} is a pipe or a device. Save {wanted} in a file first.")
    with path.open("rb") as file:
        head = file.read(256)
    if not head:
        raise ValueError(f"{path} is empty. Expected {wanted}.")
    if _LFS_POINTER in head:
        raise ValueError(f"{path} is a Git LFS pointer, not {wanted}. Run `git lfs pull`.")
    return head


def require_kind(path: Path, wanted: str, *magics: bytes) -> bytes:
    """Like `require_file`, and the file must start with one of `magics`."""
    head = require_file(path, wanted)
    if not head.startswith(magics):
        kind = recognise(head)
        raise ValueError(f"{path} is {kind}, not {wanted}." if kind else f"{path} is not {wanted}.")
    return head


def recognise(head: bytes) -> str | None:
    """What a file that starts with these bytes is, if it is a kind often given by mistake."""
    starts = (head, head.lstrip().lower())
    kinds = _KIND_BY_MAGIC.items()
    return next(
        (kind for magic, kind in kinds for start in starts if start.startswith(magic)), None
    )


def require_library_name(path: Path) -> None:
    if path.suffix != ".so":
        raise ValueError(f"{path} must end in .so: TVM chooses how to load a file by its name.")


def require_writable(path: Path, *, sparing: tuple[Path | None, ...] = ()) -> None:
    """Fails now, not after the long work, if `path` cannot be written or is one of `sparing`."""
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ValueError(f"Cannot write {path}: the folder {folder} is read-only.")
    if any(other is not None and other.resolve() == path.resolve() for other in sparing):
        raise ValueError(f"{path} is named twice, and would be overwritten. Choose another name.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` when the block succeeds."""
    destination = path.resolve()
    with naming_full_disk(path), temporary_folder(destination.parent) as folder:
        draft = folder / path.name
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(destination)


@contextmanager
def private_copy(library: Path) -> Iterator[Path]:
    """A copy to load, under a name that is never used again.

    The loader answers a name or a file that it knows with the library that it has already, and
    overwriting a loaded file kills the process. The copy is in memory, since TMPDIR may forbid
    execution. The path is a link to it, which must not be resolved.
    """
    # Pythons that are built for old systems, such as conda's, have no os.memfd_create.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"tvm-miopen", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(f"Cannot copy {library} into memory: {os.strerror(ctypes.get_errno())}.")
    with os.fdopen(descriptor, "wb"), temporary_folder() as folder:
        copy = folder / f"{folder.name.lstrip('.')}.so"
        copy.symlink_to(f"/proc/self/fd/{descriptor}")
        shutil.copyfile(library, copy)
        yield copy


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that is removed after the block, or by `remove_temporary_folders`."""
    with tempfile.TemporaryDirectory(dir=parent, prefix=".tvm-miopen-") as folder:
        _temporary_folders.add(folder)
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _temporary_folders.remove(folder)


def remove_temporary_folders() -> None:
    """For a process that is about to end without unwinding. Other threads may still be writing."""
    for _ in range(3):
        for folder in tuple(_temporary_folders):
            shutil.rmtree(folder, ignore_errors=True)
