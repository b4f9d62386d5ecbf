"""A model on the GPU that takes requests as ONNX Runtime does."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...compiler.cache.content import stamp_of, stamps_of
from ...errors import SetupError
from ...serving.session import Session
from ...serving.sources import is_library
from ...support.arrays import Array
from ...tvm_compat.releases import RELAX, installed_generation, require_onnx
from .description import NodeArg, describe, numpy_type
from .providers import Providers
from .variants import Variant

if TYPE_CHECKING:
    import onnx


class GpuModel:
    """Any number of threads may call `run`."""

    def __init__(self, source: Path | bytes, providers: Providers, sess_options: Any) -> None:
        self._source, self._providers = source, providers
        self._is_library = isinstance(source, Path) and is_library(source)
        self._stamps = {} if self._is_library or isinstance(source, bytes) else stamps_of(source)
        model = None if self._is_library else _parse(source)
        if model is not None and installed_generation().needs_static_shapes:
            _require_fixed_sizes(model, providers.compile_options.get("shapes") or {})
        if model is not None and hasattr(sess_options, "add_initializer"):
            from .session_options import refuse_replaced_weights

            refuse_replaced_weights(sess_options, model)
        self._session = self._open(source)
        self._variants = {Variant(): self._session}
        self._lock = threading.Lock()
        self.description = describe(self._session.manifest, model)
        self._overridable = {each.name for each in self.description.overridable_initializers}
        fed = (*self.description.inputs, *self.description.overridable_initializers)
        self._fed = {each.name: each for each in fed}

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Array]:
        names = self._checked_names(output_names)
        if not isinstance(input_feed, Mapping):
            raise TypeError("Give the inputs by name, as in run(None, {name: array}).")
        feeds = {
            name: _as_tensor(value, self._fed.get(name))
            for name, value in input_feed.items()
            if value is not None
        }
        outputs = self._session_for(feeds).run(feeds)
        return [outputs[name] for name in names]

    def _checked_names(self, names: Sequence[str] | None) -> Sequence[str]:
        known = [output.name for output in self.description.outputs]
        if isinstance(names, str):
            raise TypeError(f"output_names must be a list or None, as in [{names!r}].")
        if unknown := [name for name in names or () if name not in known]:
            raise ValueError(f"The model has no output {unknown[0]!r}. It gives {known}.")
        return names or known

    def _open(self, model: "Path | bytes | onnx.ModelProto") -> Session:
        return Session(model, self._providers.device, **self._providers.compile_options)

    def _session_for(self, feeds: Mapping[str, Any]) -> Session:
        if self._is_library:
            return self._session
        variant = Variant.of(feeds, self._session.inputs, self._overridable)
        if variant not in self._variants:
            with self._lock:
                if variant not in self._variants:
                    self._variants[variant] = self._open_variant(variant)
        return self._variants[variant]

    def _open_variant(self, variant: Variant) -> Session:
        for file, stamp in self._stamps.items():
            if not file.exists() or stamp_of(file) != stamp:
                raise ValueError(
                    f"This request needs the model to be compiled in another way, but {file} has "
                    "changed since the session was opened. Open a new session."
                )
        return self._open(variant.applied_to(self._source))


def _parse(source: Path | bytes) -> "onnx.ModelProto":
    require_onnx()
    from ...frontend.onnx.reader import parse_model

    return parse_model(source)


def _as_tensor(value: Any, declared: NodeArg | None) -> Any:
    """A list takes the input's type. An array is never converted."""
    if isinstance(value, list) and declared is not None:
        return np.array(value, numpy_type(declared))
    return value.numpy() if type(value).__name__ == "OrtValue" else value


def _require_fixed_sizes(model: "onnx.ModelProto", chosen: Mapping[str, object]) -> None:
    """`compile_onnx` would fix an open batch at 1, which the caller has not asked for."""
    settled = {*chosen, *(tensor.name for tensor in model.graph.initializer)}
    for value in model.graph.input:
        sizes = value.type.tensor_type.shape.dim
        if value.name not in settled and any(size.dim_value <= 0 for size in sizes):
            raise SetupError(
                f"Input {value.name!r} has sizes that are not fixed, and this TVM has Relay, which "
                f"compiles only fixed ones. Use TVM {RELAX.releases}, or give the provider option "
                "`shapes`."
            )
