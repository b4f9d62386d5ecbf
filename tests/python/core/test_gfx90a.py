"""On gfx90a, MIOpen's default rounds a transposed convolution's float16 operands to bfloat16."""

import struct
import zlib

import numpy as np

import tvm_miopen_fix as fix
from core.driver import Conv, Tensor
from core.scenario import ONLY_GEMM, in_new_process

ODD = 1 + 2**-10  # bfloat16 makes it 1.
ATTRIBUTE = b"gfx90aFp16alt\x81\xa5value"
HEADER = struct.Struct("<8sIIQ")


def convolve(load="", save=""):
    if load:
        fix.load_plans(load)
    conv = Conv(x=(1, 1, 2, 2), w=(1, 1, 2, 2), stride=2, transposed=True, dtype="float16")
    conv.x, conv.w = (Tensor.of(np.full((1, 1, 2, 2), value, "float16")) for value in (ODD, 2))
    values = np.unique(conv.run().y.numpy()).tolist()
    if save:
        fix.save_plans(save)
    return [values, fix.stats()["finds"]]


def test_float16_stays_float16_also_with_a_plan_file_of_an_older_release(tmp_path):
    plans = tmp_path / "model.plans"
    options = {"home": tmp_path, "env": ONLY_GEMM, "sim_options": ["--arch", "gfx90a"]}
    assert in_new_process(convolve, "", plans, **options).value == [[2 * ODD], 1]

    data = plans.read_bytes()
    magic, version, _, size = HEADER.unpack_from(data)
    assert data.count(ATTRIBUTE + b"\0") == 1
    body = data[HEADER.size :].replace(ATTRIBUTE + b"\0", ATTRIBUTE + b"\xff")
    plans.write_bytes(HEADER.pack(magic, version, zlib.crc32(body), size) + body)
    assert in_new_process(convolve, plans, **options).value == [[2 * ODD], 0]
