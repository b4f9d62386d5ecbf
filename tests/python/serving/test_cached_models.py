"""`Session` of an ONNX model: what makes it compile, and what it does with a poor folder."""

import logging
import os
import stat

import numpy as np
import onnx
import pytest

from support.onnx_models import parse_model
from tvm_miopen_fix import Session

X = np.arange(4, dtype="float32")


def scaling(factor):
    """The model that is quickest to compile."""
    return parse_model("(float[4] x) => (float[4] y) { y = Mul(x, w) }", w=X * 0 + factor)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "tvm_miopen_fix.compiler.cache")
    monkeypatch.setenv("TVM_MIOPEN_MODEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(caplog):
    """Opens a session, checks its result, and returns how many compiles that took."""

    def count(model, factor, **options):
        caplog.clear()
        with Session(model, **options) as session:
            np.testing.assert_array_equal(session.run({"x": X})["y"], X * factor)
        return sum(message.startswith("Compiling ") for message in caplog.messages)

    return count


def test_the_content_is_the_key_in_every_form(compiles, cache, tmp_path):
    file, other = tmp_path / "model.onnx", tmp_path / "no suffix"
    onnx.save(scaling(2), file)
    other.write_bytes(file.read_bytes())
    assert compiles(file, 2) == 1
    forms = (file, str(other), file.read_bytes(), bytearray(file.read_bytes()), scaling(2))
    assert [compiles(form, 2) for form in forms] == [0] * 5
    assert compiles(file, 2, fp16=False, shapes=None, kernels="auto") == 0

    before = file.stat()
    onnx.save(scaling(3), file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiles(file, 3) == 1
    assert compiles(file, 3, fp16=True) == 1
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert {path.stat().st_mode & 0o077 for path in cache.iterdir()} == {0}
