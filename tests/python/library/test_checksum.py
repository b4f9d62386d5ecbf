"""A damaged library is refused before any of its code is loaded."""

import re

import numpy as np
import pytest

from support.damage import PAGE, with_page_zeroed
from support.onnx_models import parse_model
from support.processes import run
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.serving.machines import LocalMachine

WEIGHTS = np.arange(1, 4097, dtype="float32")
TRAILER_BYTES = 12


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("checksum") / "model.so"
    model = parse_model("(float[4096] x) => (float[4096] y) { y = Mul(x, w) }", w=WEIGHTS)
    build_library(model, path)
    return path.read_bytes()


def assert_refused(path, damaged):
    path.write_bytes(damaged)
    message = re.escape(str(path)) + " is (cut short or damaged|not a library)"
    with pytest.raises(ValueError, match=message):
        Session(path)
    with pytest.raises(ValueError, match=message):
        LocalMachine().load_module(path)


def test_any_zeroed_page_is_refused(data, tmp_path):
    variants = {with_page_zeroed(data, start) for start in range(0, len(data), PAGE)} - {data}
    assert len(variants) > 6
    for damaged in variants:
        assert_refused(tmp_path / "bad.so", damaged)


def test_damage_to_the_checksum_itself_is_refused(data, tmp_path):
    for count in range(1, TRAILER_BYTES + 2):
        assert_refused(tmp_path / "bad.so", data[:-count] + bytes(count))


def test_any_changed_byte_is_refused(data, tmp_path):
    for at in (*range(64), *range(64, len(data), 997)):
        assert_refused(tmp_path / "bad.so", data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_a_library_that_is_cut_short_is_refused(data, tmp_path):
    for end in (10, 64, PAGE, len(data) // 2, -TRAILER_BYTES - 1, -TRAILER_BYTES + 1, -1):
        assert_refused(tmp_path / "bad.so", data[:end])


def test_a_stripped_library_still_opens(data, tmp_path):
    (tmp_path / "model.so").write_bytes(data)
    run(["strip", tmp_path / "model.so"], on_host=True)
    with Session(tmp_path / "model.so") as session:
        assert (session.run({"x": np.ones(4096, "float32")})["y"] == WEIGHTS).all()
