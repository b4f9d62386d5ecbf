"""The cache's folder: whom it trusts, who may write an entry, and what goes when it is full."""

import logging
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...control import native
from ...support.paths import cache_dir

_log = logging.getLogger(__name__)
_FOLDER_VARIABLE = "TVM_MIOPEN_MODEL_CACHE"
_LIMIT_VARIABLE = "TVM_MIOPEN_MODEL_CACHE_LIMIT"
_DEFAULT_LIMIT = "10GiB"
# The user may name a folder that has other files, and those are never touched.
_ENTRY = re.compile(r"[0-9a-f]{64}\.(so|refusal|plans)")
_LEFTOVER = re.compile(r"([0-9a-f]{64})\.(lock|draft)")

_warned: set[str] = set()


class CacheFolder:
    """An open folder that no other user can write. Nothing here fails for want of a disk."""

    def __init__(self, path: Path, descriptor: int, limit: int) -> None:
        self.path = path
        # This stays the folder that was checked, whoever renames the folders above it.
        self._opened = Path(f"/proc/self/fd/{descriptor}")
        self._limit = limit

    @contextmanager
    def reading(self, name: str) -> Iterator[Path | None]:
        """Gives a path to the entry, if there is one. It stays valid if the entry is evicted."""
        try:
            descriptor = os.open(self._opened / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            descriptor = None
        if descriptor is None:
            yield None
            return
        try:
            status = os.fstat(descriptor)
            with suppress(OSError):
                os.utime(descriptor)  # The time of last use.
            is_sound = stat.S_ISREG(status.st_mode) and _is_private(status)
            yield Path(f"/proc/self/fd/{descriptor}") if is_sound else None
        finally:
            os.close(descriptor)

    @contextmanager
    def locking(self, key: str, on_wait: Callable[[], None]) -> Iterator[None]:
        """Keeps other threads and processes from writing the entries of `key` during the block."""
        with ExitStack() as stack:
            try:
                try:
                    stack.enter_context(self._lock(key, timeout=0))
                except Timeout:
                    on_wait()
                    stack.enter_context(self._lock(key, timeout=-1))
            except (OSError, NotImplementedError) as error:  # Each then compiles for itself.
                _log.info("Cannot lock an entry of %s: %s", self.path, error)
            yield

    def store(self, name: str, file: Path) -> None:
        """Copies `file` to an entry, which appears whole or not at all. Hold its lock."""
        size = file.stat().st_size
        if size > self._limit:
            _warn_once(f"A model of {size} bytes is larger than {_LIMIT_VARIABLE}", "Raise that.")
            return
        self.trim(room=size)
        draft = (self._opened / name).with_suffix(".draft")
        try:
            _remove(draft)
            with open(draft, "xb", opener=_for_this_user) as copy, file.open("rb") as original:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
            _remove(self._opened / name)
            draft.replace(self._opened / name)
        except OSError as error:
            _warn_of_unwritable(self.path, error)
        finally:
            _remove(draft)

    def subfolder(self, name: str) -> Path | None:
        """Makes an entry that is a folder, or marks it as used. None if there can be none."""
        with suppress(OSError):
            (self._opened / name).mkdir(0o700, exist_ok=True)
            os.utime(self._opened / name)
        with suppress(OSError):
            status = (self._opened / name).lstat()
            if stat.S_ISDIR(status.st_mode) and _is_private(status):
                return self.path / name
        return None

    def trim(self, room: int = 0) -> None:
        """Removes what killed processes have left, and the entries that were used longest ago."""
        entries = []
        for path in self._opened.iterdir():
            with suppress(OSError, NotImplementedError):  # Others are at work here too.
                if _ENTRY.fullmatch(path.name):
                    entries.append((path.lstat().st_mtime_ns, _size_of(path), path))
                elif leftover := _LEFTOVER.fullmatch(path.name):
                    with self._lock(leftover[1], timeout=0):
                        _remove(path.with_suffix(".draft"))
        excess = room + sum(size for _, size, _ in entries) - self._limit
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            _remove(path)
            excess -= size

    @contextmanager
    def _lock(self, key: str, timeout: float) -> Iterator[None]:
        """The system releases this lock when its process dies."""
        path = self.path / f"{key}.lock"
        with FileLock(path, timeout=timeout, mode=0o600):
            try:
                yield
            finally:
                _remove(path)


@contextmanager
def opening_cache() -> Iterator[CacheFolder | None]:
    """Gives the cache's folder, or warns and gives None if it cannot be made or trusted."""
    limit = _size_limit()
    with ExitStack() as stack:
        yield _open(stack, limit) if limit else None


def _open(stack: ExitStack, limit: int) -> CacheFolder | None:
    chosen = os.environ.get(_FOLDER_VARIABLE)
    try:
        path = Path(chosen).expanduser().absolute() if chosen else cache_dir() / "models"
    except RuntimeError as error:  # The user has no home.
        _warn_of_unwritable(Path("~"), error)
        return None
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        _warn_of_unwritable(path, error)
        return None
    stack.callback(os.close, descriptor)
    if not _is_private(os.fstat(descriptor)):
        _warn_once(
            f"Another user can write to {path}, and compiled models are code",
            f"Run `chmod 700` on it if it is yours, or set {_FOLDER_VARIABLE} to a new folder.",
        )
        return None
    return CacheFolder(path, descriptor, limit)


def _size_limit() -> int:
    text = os.environ.get(_LIMIT_VARIABLE, "").strip() or _DEFAULT_LIMIT
    limit: int | None = native().parse_size(os.fsencode(text))
    if limit is None:
        raise ValueError(
            f"{_LIMIT_VARIABLE} is {text!r}, but must be a size such as 500MiB or 20G, or 0 for "
            "no cache."
        )
    return limit


def _is_private(status: os.stat_result) -> bool:
    """Root can write anywhere in any case, and often fills the cache of a container's image."""
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _for_this_user(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _size_of(entry: Path) -> int:
    return sum(file.lstat().st_size for file in (entry.iterdir() if entry.is_dir() else [entry]))


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _warn_of_unwritable(path: Path, error: Exception) -> None:
    reason = getattr(error, "strerror", None) or error
    _warn_once(
        f"Cannot write to {path} ({reason})", f"Set {_FOLDER_VARIABLE} to a folder with room."
    )


def _warn_once(cause: str, fix: str) -> None:
    if cause not in _warned:
        _warned.add(cause)
        _log.warning("%s, so models are compiled again at each start. %s", cause, fix)
