"""Finds a model's library in the cache, or compiles it and puts it there."""

import logging
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import ModelError, SetupError
from ...library.checksum import checked_copy
from ...library.manifest import read_manifest
from ...library.options import MODEL_OPTIONS, CompileOptions
from ...support.files import temporary_folder
from ...support.progress import watching
from ...tvm_compat.releases import require_onnx
from ..building import compile_onnx
from .content import Content, content_of
from .folder import CacheFolder, opening_cache
from .keys import key_of, library_key
from .notice import CompileNotice, say
from .plans import cache_plans_in

_log = logging.getLogger(__name__)
_OPTIONS = ("shapes", *MODEL_OPTIONS)
_ATTEMPTS = 3
_PASSING_TROUBLE = re.compile("memory|bad_alloc|open file", re.IGNORECASE)
_COMPILING_PACKAGES = ("builtins", "onnx", "onnx_ir", "tvm", "tvm_ffi", "tvm_miopen_fix")
_one_compile = threading.Lock()  # A compile changes state of TVM's that all threads share.


class _ModelChangedError(Exception):
    """The model's files were written to while it was being compiled."""


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns all the options of `compile_onnx` that a session takes, with their defaults."""
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise TypeError(
            f"There is no option {unknown[0]!r}. A model is compiled for the session's GPU, and "
            f"its options are {', '.join(_OPTIONS)}."
        )
    given = {name: value for name, value in options.items() if value is not None}
    checked = CompileOptions(**{**given, "fp16": bool(given.get("fp16"))})
    return {name: getattr(checked, name) for name in _OPTIONS}


@contextmanager
def compiled_copy(
    source: Path | bytes, architecture: str, options: Mapping[str, Any]
) -> Iterator[Path]:
    """Gives a `checked_copy` of the model's library, and has the runtime cache its plans too.

    The `options` come from `checked_options`.
    """
    with opening_cache() as cache, ExitStack() as stack:
        for _ in range(_ATTEMPTS):
            request = _Request(source, content_of(source), architecture, options)
            try:
                copy = request.serve(cache, stack)
                break
            except _ModelChangedError:
                _log.info("%s changed while it was being compiled", request.name)
        else:
            raise ValueError(f"{request.name} keeps changing. Open it once it is written.")
        if cache is not None:
            cache.trim()
        cache_plans_in(cache)
        yield copy


@dataclass(frozen=True)
class _Request:
    source: Path | bytes
    content: Content
    architecture: str
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, Path) else "an ONNX model"

    @property
    def key(self) -> str:
        return library_key(self.content, self.architecture, self.options)

    def serve(self, cache: CacheFolder | None, stack: ExitStack) -> Path:
        """Returns the copy, which lasts as long as `stack`."""
        if cache is None:
            with temporary_folder() as scratch:
                return stack.enter_context(checked_copy(self._compile(scratch)))
        if copy := self._load(cache, stack):
            return copy
        waiting = f"waiting for another process or thread that is compiling {self.name}"
        with cache.locking(self.key, on_wait=lambda: say(waiting)):
            if copy := self._load(cache, stack):
                return copy
            with temporary_folder() as scratch, self._remembering_refusal(cache, scratch):
                library = self._compile(scratch)
                cache.store(f"{self.key}.so", library)
                return stack.enter_context(checked_copy(library))

    def _load(self, cache: CacheFolder, stack: ExitStack) -> Path | None:
        with cache.reading(f"{self.key}.so") as entry, ExitStack() as attempt:
            if entry is None:
                return None
            try:
                copy = attempt.enter_context(checked_copy(entry))
                read_manifest(copy)
            except (OSError, ValueError):
                _log.info("The cached library of %s is damaged, and is replaced", self.name)
                return None
            _log.info("Found %s in %s", self.name, cache.path)
            stack.enter_context(attempt.pop_all())
            return copy

    def _compile(self, scratch: Path) -> Path:
        require_onnx()
        from ...frontend.onnx.reader import parse_model

        library = scratch / "model.so"
        model = self.source if isinstance(self.source, Path) else parse_model(self.source)
        with _one_compile, CompileNotice(self.name, self.architecture) as notice:
            _log.info("Compiling %s for %s", self.name, self.architecture)
            try:
                with watching(notice.show):
                    compile_onnx(model, library, self.architecture, **self.options)
            except (SetupError, ValueError):
                self._require_unchanged()
                raise
        self._require_unchanged()
        return library

    def _require_unchanged(self) -> None:
        """The outcome would otherwise be stored under the key of another model."""
        if isinstance(self.source, Path) and content_of(self.source) != self.content:
            raise _ModelChangedError

    @contextmanager
    def _remembering_refusal(self, cache: CacheFolder, scratch: Path) -> Iterator[None]:
        """A compile can take minutes to fail, and a program that falls back starts often."""
        require_onnx()
        import onnx
        import onnx_ir

        name = f"{key_of(self.key, onnx.__version__, onnx_ir.__version__)}.refusal"
        with cache.reading(name) as entry:
            stored = entry.read_bytes().decode(errors="replace") if entry else ""
        check, _, reason = stored.partition("\n")
        if check == key_of(reason):
            raise ModelError(
                f"{reason}\nAn earlier start found this. To try again, remove {cache.path / name}."
            )
        try:
            yield
        except SetupError as error:
            if _would_fail_again(error):
                reason = str(error).encode(errors="replace").decode()
                (scratch / name).write_text(f"{key_of(reason)}\n{reason}", "utf-8")
                cache.store(name, scratch / name)
            raise


def _would_fail_again(error: SetupError) -> bool:
    """Tells the model's faults and TVM's failed assertions from the troubles of one start.

    The importer blames a node for any error, also one that the program's signal handler raises.
    """
    cause = error.__cause__
    if cause is None:
        return isinstance(error, ModelError)
    if _PASSING_TROUBLE.search(str(cause)):
        return False
    if isinstance(error, ModelError):
        return type(cause).__module__.partition(".")[0] in _COMPILING_PACKAGES
    return type(cause).__name__ == "InternalError"
