"""What the tests of the model cache share."""

import ctypes
import logging
import sys
from contextlib import contextmanager

import numpy as np

from support.onnx_models import parse_model
from tvm_miopen_fix import Session

X = np.arange(4, dtype="float32")
FOLDER, LIMIT = "TVM_MIOPEN_MODEL_CACHE", "TVM_MIOPEN_MODEL_CACHE_LIMIT"


def scaling(factor):
    """The model that is quickest to compile."""
    return parse_model("(float[4] x) => (float[4] y) { y = Mul(x, w) }", w=X * 0 + factor)


@contextmanager
def counting_compiles():
    """Gives a list that gains an item for each compile that the cache starts."""
    started, log = [], logging.getLogger("tvm_miopen_fix.compiler.cache")
    handler = logging.Handler()
    handler.emit = lambda record: record.msg.startswith("Compiling") and started.append(record)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield started
    finally:
        log.removeHandler(handler)


def compiles(model, factor, **options):
    """Opens a session on a `scaling` model, checks its result, and returns the compiles it took."""
    with counting_compiles() as started, Session(model, **options) as session:
        np.testing.assert_array_equal(session.run({"x": X})["y"], X * factor)
    return len(started)


def obey_permissions():
    """Drops this thread's capabilities, with which root would write to a read-only folder."""
    version_3 = 0x20080522
    header, none = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None).capset(header, none) != 0:
        sys.exit("capset failed")
