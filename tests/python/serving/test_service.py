"""The HTTP service in examples/, on the loopback interface."""

import io
import json
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support.numpy_files import archive_of, npy_header
from support.onnx_models import random_array, two_layer_model
from support.processes import REPOSITORY
from support.signals import allow_ctrl_c
from tvm_miopen_fix.compiler.building import build_library

NAME = "serving/image:0"


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Sends a body by POST, or asks by GET, and gives the status and the answer."""
    library = tmp_path_factory.mktemp("service") / "model.so"
    build_library(two_layer_model(), library)
    command = [sys.executable, REPOSITORY / "examples/serve.py", library, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=allow_ctrl_c) as service:
        port = int(service.stdout.readline().rpartition(b":")[2])

        def request(body=None, method="POST", headers=()):
            with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
                connection.request("GET" if body is None else method, "/", body, dict(headers))
                response = connection.getresponse()
                return response.status, response.read()

        yield request
        service.send_signal(signal.SIGINT)
    assert service.returncode == 0


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def test_concurrent_clients_each_get_their_result(ask):
    images = [random_array(1, 3, 8, 8, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, [npz(**{NAME: image}) for image in images]))
    for image, (status, body) in zip(images, answers, strict=True):
        assert status == 200
        expected = ReferenceEvaluator(two_layer_model()).run(None, {NAME: image})
        for actual, wanted in zip(np.load(io.BytesIO(body)).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5)
    description = json.loads(ask()[1])
    assert description["inputs"] == [{"name": NAME, "dtype": "float32", "shape": [1, 3, 8, 8]}]
    assert 1 <= description["status"]["streams"] <= 8


IMAGE = random_array(1, 3, 8, 8)
BAD_BODIES = {
    "empty": (b"", "Send an .npz file"),
    "text": (b"some text", "not a zip file"),
    "name": (npz(x=random_array(2)), f"no input 'x'. It takes '{NAME}'"),
    "type": (npz(**{NAME: IMAGE.astype("float64")}), "is float64"),
    "huge_header": (archive_of({NAME: npy_header((10**8, 10**8))}), "Cannot read the .npz"),
    "endless_header": (archive_of({NAME: npy_header((10**30,))}), "Cannot read the .npz"),
    "open_header": (archive_of({NAME: npy_header((1,)).replace(b"}", b"(")}), "Cannot read"),
    "bzip2": (archive_of({NAME: npy_header((0,))}, zipfile.ZIP_BZIP2), "not written by numpy"),
    "no_array": (archive_of({NAME: b"text"}), "Give a NumPy array"),
}


@pytest.mark.parametrize(("body", "message"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_request_is_told_why(ask, body, message):
    status, answer = ask(body)
    assert status == 400 and message in answer.decode()


def test_no_damaged_byte_is_the_servers_fault(ask):
    whole = npz(**{NAME: IMAGE})
    for place in (*range(0, 200, 3), *range(len(whole) - 90, len(whole))):
        damaged = whole[:place] + bytes([whole[place] ^ 0x61]) + whole[place + 1 :]
        assert ask(damaged)[0] in (200, 400)


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"Content-Length": 2**40}, 413),
        ("POST", {"Transfer-Encoding": "chunked"}, 411),
        ("POST", {"Content-Length": "many"}, 411),
        ("PUT", {}, 405),
    ],
)
def test_a_client_that_is_still_sending_gets_its_answer(ask, method, headers, status):
    assert ask(bytes(16 << 20), method, headers)[0] == status
