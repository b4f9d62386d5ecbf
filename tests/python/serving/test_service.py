"""The HTTP service in examples/, on the loopback interface."""

import io
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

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

        def request(body=None):
            with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
                connection.request("GET" if body is None else "POST", "/", body)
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


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "Send an .npz file"),
        (b"some text", "not a zip file"),
        (npz(x=random_array(2)), f"no input 'x'. It takes '{NAME}'"),
    ],
    ids=["empty", "text", "name"],
)
def test_a_bad_request_is_told_why(ask, body, message):
    status, answer = ask(body)
    assert status == 400 and message in answer.decode()
