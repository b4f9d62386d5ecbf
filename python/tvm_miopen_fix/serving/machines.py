"""Where a library runs: in this process, or behind TVM's RPC server."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from ..control import WarmUp, measure_warm_up
from ..errors import SetupError
from ..library.checksum import checked_copy
from ..library.manifest import Manifest
from ..support.files import replacing
from ..tvm_compat.errors import explaining_tvm_errors
from ..tvm_compat.releases import RELAY, installed_generation
from ..tvm_compat.types import Device, PackedFunction, RuntimeModule
from .rpc_connection import DEFAULT_LIMITS, Connection, TimeLimits


class Machine(ABC):
    """Controls the runtime through its packed functions, which work alike on both sides."""

    name: str

    @abstractmethod
    def device(self, kind: str, index: int = 0) -> Device: ...

    @abstractmethod
    def load_copy(self, copy: Path) -> RuntimeModule:
        """Loads a file from `checked_copy`. The module is freed with its last reference."""

    @abstractmethod
    def load_plans(self, path: Path) -> None: ...

    @abstractmethod
    def save_plans(self, path: Path) -> int:
        """Returns the number of plans."""

    @abstractmethod
    def function(self, name: str) -> PackedFunction | None:
        """A packed function, or None if TVM has none of that name."""

    def load_module(self, library: Path) -> RuntimeModule:
        with checked_copy(library) as copy:
            return self.load_copy(copy)

    def fitted(self, manifest: Manifest, device: int = 0) -> Manifest:
        """Describes a loaded library by the architecture whose code runs on this GPU."""
        if not manifest.others:
            return manifest
        chosen = self._call("variants.choose", " ".join(manifest.architectures), device)
        return manifest.for_architecture(str(chosen))

    @contextmanager
    def explaining(self, what_failed: str, keeping: type[Exception] = SetupError) -> Iterator[None]:
        """Makes TVM's errors in the block readable, but for those of the type `keeping`."""
        try:
            yield
        except keeping:
            raise
        except Exception:
            with explaining_tvm_errors(what_failed):
                raise

    def configure(self, name: str, value: str) -> None:
        self._call("configure", name, value)

    def stats(self) -> dict[str, Any]:
        return dict(json.loads(self._call("stats")))

    def warm_up(self, run: Callable[[], object]) -> WarmUp:
        return measure_warm_up(self._call, run)

    def require_runtime(self) -> None:
        if self.function("tvm_miopen_fix.begin_warm_up") is None:
            raise SetupError(
                f"TVM on {self.name} has not loaded tvm-miopen-fix, or an older release of it. Run "
                "`tvm-miopen doctor` there. A Relay RPC server must import tvm_miopen_fix in its "
                "server_init_callback."
            )

    def _call(self, name: str, *arguments: str | int) -> Any:
        with self.explaining(f"{name} failed on {self.name}"):
            self.require_runtime()
            function = self.function(f"tvm_miopen_fix.{name}")
            assert function is not None
            return function(*arguments)


class LocalMachine(Machine):
    name = "this machine"

    def __init__(self) -> None:
        installed_generation()
        import tvm

        self._tvm = tvm

    def device(self, kind: str, index: int = 0) -> Device:
        return self._tvm.device(kind, index)

    def load_copy(self, copy: Path) -> RuntimeModule:
        if installed_generation() is RELAY:
            # tvm.runtime.load_module would resolve the link.
            load = self._tvm.get_global_func("runtime.ModuleLoadFromFile")
            return cast(RuntimeModule, load(str(copy), ""))
        import tvm_ffi

        return cast(RuntimeModule, tvm_ffi.load_module(copy, keep_module_alive=False))

    def load_plans(self, path: Path) -> None:
        self._call("load_plans", str(path))

    def save_plans(self, path: Path) -> int:
        return int(self._call("save_plans", str(path)))

    def function(self, name: str) -> PackedFunction | None:
        return cast("PackedFunction | None", self._tvm.get_global_func(name, allow_missing=True))


class RemoteMachine(Machine):
    def __init__(self, host: str, port: int, limits: TimeLimits = DEFAULT_LIMITS) -> None:
        installed_generation()
        self._connection = Connection(host, port, limits)
        self._session = self._connection.session
        self.name = self._connection.name

    def device(self, kind: str, index: int = 0) -> Device:
        return cast(Device, self._session.device(kind, index))

    def load_copy(self, copy: Path) -> RuntimeModule:
        self._session.upload(str(copy), copy.name)
        return cast(RuntimeModule, self._session.load_module(copy.name))

    def load_plans(self, path: Path) -> None:
        with self.explaining(f"Cannot send {path} to {self.name}"):
            self._session.upload(str(path), "given.plans")
            self._call("load_plans", self._server_path("given.plans"))

    def save_plans(self, path: Path) -> int:
        with self.explaining(f"Cannot fetch the plans from {self.name}"):
            count = int(self._call("save_plans", self._server_path("found.plans")))
            plans = bytes(self._session.download("found.plans"))
        with replacing(path) as draft:
            draft.write_bytes(plans)
        return count

    @contextmanager
    def explaining(self, what_failed: str, keeping: type[Exception] = SetupError) -> Iterator[None]:
        with super().explaining(what_failed, keeping), self._connection.naming_failures():
            yield

    def _server_path(self, name: str) -> str:
        return str(self._session.get_function("tvm.rpc.server.workpath")(name))

    def function(self, name: str) -> PackedFunction | None:
        try:
            return cast("PackedFunction | None", self._session.get_function(name))
        except AttributeError:
            return None
