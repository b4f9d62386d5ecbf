"""Where a library runs: in this process, or behind TVM's RPC server."""

import json
import shutil
import socket
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import SetupError, explaining_tvm_errors
from ..files import replacing
from ..generation import installed_generation

_CONNECT_SECONDS = 10


class Machine(ABC):
    """Controls the runtime through its packed functions, which work alike on both sides."""

    name: str

    @abstractmethod
    def device(self, kind: str) -> Any: ...

    @abstractmethod
    def load_module(self, library: Path) -> Any: ...

    @abstractmethod
    def load_plans(self, path: Path) -> None: ...

    @abstractmethod
    def save_plans(self, path: Path) -> None: ...

    @abstractmethod
    def _function(self, name: str) -> Callable[..., Any] | None: ...

    def configure(self, name: str, value: str) -> None:
        self._call("configure", name, value)

    def stats(self) -> dict[str, Any]:
        return dict(json.loads(self._call("stats")))

    def require_runtime(self) -> None:
        if self._function("tvm_miopen_fix.stats") is None:
            raise SetupError(
                f"TVM on {self.name} has not loaded tvm-miopen-fix. Run `tvm-miopen doctor` there. "
                "A Relay RPC server must import tvm_miopen_fix in its server_init_callback."
            )

    def _call(self, name: str, *arguments: str) -> Any:
        self.require_runtime()
        function = self._function(f"tvm_miopen_fix.{name}")
        assert function is not None
        with explaining_tvm_errors(f"{name} failed on {self.name}"):
            return function(*arguments)


class LocalMachine(Machine):
    name = "this machine"

    def __init__(self) -> None:
        installed_generation()
        import tvm

        self._tvm = tvm

    def device(self, kind: str) -> Any:
        return self._tvm.device(kind, 0)

    def load_module(self, library: Path) -> Any:
        if library.resolve().suffix == ".so":
            return self._tvm.runtime.load_module(str(library))
        # TVM goes by the name at the end of all links, which in a download cache is a hash.
        with tempfile.TemporaryDirectory() as folder:
            return self._tvm.runtime.load_module(shutil.copy(library, f"{folder}/model.so"))

    def load_plans(self, path: Path) -> None:
        self._call("load_plans", str(path))

    def save_plans(self, path: Path) -> None:
        self._call("save_plans", str(path))

    def _function(self, name: str) -> Any:
        return self._tvm.get_global_func(name, allow_missing=True)


class RemoteMachine(Machine):
    def __init__(self, host: str, port: int) -> None:
        installed_generation()
        from tvm import rpc

        self.name = f"{host}:{port}"
        try:
            # TVM's own attempt has no time limit.
            socket.create_connection((host, port), timeout=_CONNECT_SECONDS).close()
        except OSError as error:
            raise SetupError(
                f"Cannot reach an RPC server at {self.name} ({error}). Start one there: "
                f"python -m tvm.exec.rpc_server --host ADDRESS --port {port}"
            ) from error
        with explaining_tvm_errors(f"{self.name} does not answer as TVM's RPC server"):
            self._session = rpc.connect(host, port)

    def device(self, kind: str) -> Any:
        return self._session.device(kind, 0)

    def load_module(self, library: Path) -> Any:
        self._session.upload(str(library), "model.so")
        return self._session.load_module("model.so")

    def load_plans(self, path: Path) -> None:
        self._session.upload(str(path), "given.plans")
        self._call("load_plans", self._server_path("given.plans"))

    def save_plans(self, path: Path) -> None:
        self._call("save_plans", self._server_path("found.plans"))
        with replacing(path) as draft:
            draft.write_bytes(bytes(self._session.download("found.plans")))

    def _server_path(self, name: str) -> str:
        return str(self._session.get_function("tvm.rpc.server.workpath")(name))

    def _function(self, name: str) -> Any:
        try:
            return self._session.get_function(name)
        except AttributeError:
            return None
