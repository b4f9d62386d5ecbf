"""Serves a compiled model over HTTP: python examples/serve.py model.so

GET describes the model. POST takes an .npz file of inputs and answers with one of outputs:

    curl --data-binary @in.npz --output out.npz http://127.0.0.1:8000

It has no authentication, so it listens on this machine only.
"""

import argparse
import io
import json
import socket
import time
import zipfile
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

import tvm_miopen_fix

MAX_BYTES = 256 << 20


class RequestError(Exception):
    """The client is at fault."""

    def __init__(self, message, status=HTTPStatus.BAD_REQUEST):
        super().__init__(message)
        self.status = status


def unpack(body):
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise ValueError(f"the arrays are larger than {MAX_BYTES} bytes")
        # Python unpacks the other kinds without regard to the size that they state.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise ValueError("it was not written by numpy.savez")
        return dict(np.load(io.BytesIO(body), allow_pickle=False))
    except Exception as error:  # A damaged file raises a dozen types, MemoryError among them.
        raise RequestError(f"Cannot read the .npz file: {error}") from error


def pack(arrays):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # numpy.savez reserves the name "file".
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    """Each request has a thread of its own, and all share the server's session."""

    timeout = 60

    def do_GET(self):
        session = self.server.session
        description = {
            "inputs": [asdict(spec) for spec in session.inputs],
            "outputs": [asdict(spec) for spec in session.outputs],
            "status": asdict(session.status),
        }
        self.answer(HTTPStatus.OK, json.dumps(description).encode(), "application/json")

    def do_POST(self):
        try:
            body = pack(self.server.session.run(unpack(self.read_body())))
        except RequestError as error:
            self.refuse(error.status, error)
        except (ValueError, TypeError) as error:  # The session's errors for inputs that do not fit.
            self.refuse(HTTPStatus.BAD_REQUEST, error)
        except (RuntimeError, MemoryError) as error:
            self.refuse(HTTPStatus.INTERNAL_SERVER_ERROR, error)
        else:
            self.answer(HTTPStatus.OK, body, "application/octet-stream")

    def do_PUT(self):
        self.refuse(HTTPStatus.METHOD_NOT_ALLOWED, "Use GET or POST.")

    do_DELETE = do_HEAD = do_OPTIONS = do_PATCH = do_PUT

    def read_body(self):
        wanted = f"Send an .npz file of at most {MAX_BYTES} bytes, with its Content-Length."
        stated = self.headers.get("Content-Length", "").strip()
        if not stated.isdecimal():
            raise RequestError(wanted, HTTPStatus.LENGTH_REQUIRED)
        if (length := int(stated)) > MAX_BYTES:
            raise RequestError(wanted, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            body = self.rfile.read(length)
        except TimeoutError as error:
            raise RequestError("The body did not arrive.", HTTPStatus.REQUEST_TIMEOUT) from error
        if not body or len(body) < length:
            raise RequestError(f"Only {len(body)} bytes arrived. {wanted}")
        return body

    def refuse(self, status, reason):
        self.answer(status, str(reason).encode(errors="replace"))
        # Closing with a body unread resets the connection, and the client would lose the answer.
        deadline = time.monotonic() + self.timeout
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            while self.connection.recv(1 << 20) and time.monotonic() < deadline:
                pass

    def answer(self, status, body, content_type="text/plain; charset=utf-8"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Allow", "GET, POST")
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    daemon_threads = False  # Closing then waits for the requests under way.
    request_queue_size = 128


def main():
    parser = argparse.ArgumentParser(description="Serves a compiled model over HTTP.")
    parser.add_argument("library", help="made by `tvm-miopen compile`")
    parser.add_argument("--plans", help="made by `tvm-miopen tune`")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    arguments = parser.parse_args()
    with (
        tvm_miopen_fix.Session(arguments.library, plans=arguments.plans) as session,
        Server(("127.0.0.1", arguments.port), Handler) as server,
        suppress(KeyboardInterrupt),
    ):
        server.session = session
        print(f"Serving on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
