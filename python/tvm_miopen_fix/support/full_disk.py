"""Names the folder that is full. Writes to an open file, and compilers, do not say."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CODES = (errno.ENOSPC, errno.EDQUOT)


class DiskFullError(OSError):
    """Its `filename` is the path that could not be written."""


@contextmanager
def naming_full_disk(*paths: Path) -> Iterator[None]:
    """Raises `DiskFullError` for an error that a full disk caused, in this process or a child.

    It names the fullest of the temporary folder and `paths`, which the block writes.
    """
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        code = next((code for code in _CODES if os.strerror(code) in str(error)), None)
        if code is None:
            raise
        temporary = Path(tempfile.gettempdir())
        full = min((*paths, temporary), key=_free_bytes)
        fix = "free some space" + (" or set TMPDIR" if full is temporary else "")
        raise DiskFullError(code, f"{os.strerror(code)} ({fix})", str(full)) from error


def _free_bytes(path: Path) -> int:
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    return shutil.disk_usage(nearest).free
