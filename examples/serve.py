"""Serves a compiled model over HTTP: python examples/serve.py model.so

GET describes the model. POST takes an .npz file of inputs and answers with one of outputs:

    curl --data-binary @in.npz --output out.npz http://127.0.0.1:8000

It has no authentication, so it listens on this machine only.
"""

import argparse
import io
import json
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

import tvm_miopen_fix

MAX_BYTES = 256 << 20


def unpack(body):
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"The arrays are larger than {MAX_BYTES} bytes.")
    return dict(np.load(io.BytesIO(body), allow_pickle=False))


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
            length = int(self.headers.get("Content-Length", 0))
            if not 0 < length <= MAX_BYTES:
                raise ValueError(f"Send an .npz file of at most {MAX_BYTES} bytes.")
            outputs = self.server.session.run(unpack(self.rfile.read(length)))
        except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            self.answer(HTTPStatus.BAD_REQUEST, str(error).encode())
        except (RuntimeError, MemoryError) as error:
            self.answer(HTTPStatus.INTERNAL_SERVER_ERROR, str(error).encode())
        else:
            self.answer(HTTPStatus.OK, pack(outputs), "application/octet-stream")

    def answer(self, status, body, content_type="text/plain; charset=utf-8"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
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
