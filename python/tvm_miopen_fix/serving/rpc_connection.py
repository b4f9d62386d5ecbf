"""A connection to TVM's RPC server that has time limits, which TVM's own client lacks."""

import os
import socket
import stat
import struct
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import SetupError
from ..tvm_compat.errors import explaining_tvm_errors


@dataclass(frozen=True)
class TimeLimits:
    """The seconds that a server may take over one call, and to accept this client."""

    call: float = 600.0
    acceptance: float = 20.0  # A busy server and one that is not TVM's are equally silent.


DEFAULT_LIMITS = TimeLimits()
_IF_BUSY = "If it is busy with another client, wait for it with --rpc-timeout SECONDS."
_OPTIONS = (  # These notice within a minute that the other machine has gone.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3),
)


class Connection:
    """TVM does not expose its socket, so this finds it among the process's new ones."""

    def __init__(self, host: str, port: int, limits: TimeLimits) -> None:
        from tvm import rpc

        self.name = f"{host}:{port}"
        self._timeout = limits.call
        try:
            socket.create_connection((host, port), limits.acceptance).close()
        except TimeoutError as error:  # TVM's server keeps only two clients waiting.
            raise SetupError(
                f"Cannot reach an RPC server at {self.name} ({error}). "
                f"Check the address. {_IF_BUSY}"
            ) from error
        except OSError as error:
            raise SetupError(
                f"Cannot reach an RPC server at {self.name} ({error}). Start one there: "
                f"python -m tvm.exec.rpc_server --host ADDRESS --port {port}"
            ) from error
        older = {inode for inode, _ in _sockets_to(port)}
        with self._limiting_handshake(port, older, limits.acceptance):
            self.session: Any = rpc.connect(host, port)
        (self._socket,) = {i: s.dup() for i, s in _sockets_to(port) if i not in older}.values()
        weakref.finalize(self, self._socket.close)
        limit = struct.pack("ll", *divmod(max(int(limits.call * 1e6), 1), 10**6))
        for direction in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self._socket.setsockopt(socket.SOL_SOCKET, direction, limit)
        for option in _OPTIONS:
            self._socket.setsockopt(*option)

    @contextmanager
    def naming_failures(self) -> Iterator[None]:
        """Tells a lost or silent server from an error that the server has reported."""
        start = time.monotonic()
        try:
            yield
        except Exception as error:
            if isinstance(error, SetupError):
                raise
            if self._is_lost():
                raise SetupError(
                    f"Lost the connection to the RPC server at {self.name}. Its worker has died or "
                    "the network has failed. See the server's log, and restart it."
                ) from error
            if time.monotonic() - start >= self._timeout and "SockChannel" in str(error):
                _cut(self._socket)  # TVM would wait again to free each remote object.
                raise SetupError(
                    f"The RPC server at {self.name} gave no answer for {self._timeout:g} seconds. "
                    "If it needs longer, raise --rpc-timeout."
                ) from error
            raise

    def _is_lost(self) -> bool:
        try:
            return not self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    @contextmanager
    def _limiting_handshake(self, port: int, older: set[int], seconds: float) -> Iterator[None]:
        def give_up() -> None:
            expired.set()
            for inode, found in _sockets_to(port):
                if inode not in older:
                    _cut(found)

        expired = threading.Event()
        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            with explaining_tvm_errors(f"{self.name} does not answer as TVM's RPC server"):
                yield
        finally:
            timer.cancel()
            if expired.is_set():
                raise SetupError(
                    f"{self.name} did not answer as TVM's RPC server within {seconds:g} seconds. "
                    f"{_IF_BUSY} Otherwise it is another kind of server, or has lost a worker and "
                    "must be restarted."
                )


def _sockets_to(port: int) -> Iterator[tuple[int, socket.socket]]:
    """Each open socket whose peer has this port, with its inode. It is valid until the next."""
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # It has been closed meanwhile, or is not connected.
            status = link.stat()
            if not stat.S_ISSOCK(status.st_mode):
                continue
            with socket.socket(fileno=os.dup(int(link.name))) as found:
                if found.getpeername()[1:2] == (port,):
                    yield status.st_ino, found


def _cut(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
