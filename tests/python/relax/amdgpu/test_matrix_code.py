"""The real assembly of the tiled kernels, for each GPU family. It is made outside the simulator."""

import re

import pytest

from support.processes import run_python

PLAIN = r"v_(dual_|pk_)?(fmac?|mac|mad)(_mix)?_f32"
WMMA = ("v_wmma_f32_16x16x16_f16", "v_wmma_f32_16x16x16_bf16", PLAIN)
MFMA = (r"v_mfma_f32_16x16x16_?f16", r"v_mfma_f32_16x16x16_?bf16", r"v_mfma_f32_16x16x4_?f32")
# For float16, bfloat16 and float32.
INSTRUCTIONS = {
    "gfx906": (PLAIN,) * 3,
    "gfx90a": MFMA,
    "gfx942": MFMA,
    "gfx1010": (PLAIN,) * 3,
    "gfx1030": (r"v_dot2c?_f32_f16", PLAIN, PLAIN),
    "gfx1100": WMMA,
    "gfx1201": WMMA,
}
COMPILE = """
    import sys, tvm, tvm_miopen_fix
    from support.relax_models import constant, kernel_source, module, nn

    # Large layers, which get the largest tiles: a box, a gathered tile, and a product.
    for dtype, layout in [("float16", "nchw"), ("bfloat16", "nhwc"), ("float32", "nchw")]:
        def body(x):
            y = nn.silu(nn.conv2d(x, constant(256, 128, 3, 3, dtype=dtype), padding=1))
            y = nn.relu(nn.conv2d(y, constant(256, 256, 1, 1, dtype=dtype)) + y)
            return tvm.relax.op.matmul(y, constant(64, 128, dtype=dtype))

        mod = module(body, (16, 128, 64, 64), dtype=dtype)
        built = tvm.compile(mod, tvm_miopen_fix.target(sys.argv[1], layout=layout))
        open(f"{dtype}.s", "w").write(kernel_source(built, "asm"))
"""


def assert_kernels_fit(assembly, wanted):
    """Returns how many tiled kernels there are."""
    kernels = re.findall(r"^(tiled_\w+):(.*?)\.end_amdhsa_kernel", assembly, re.M | re.S)
    for name, code in kernels:
        usage = dict(re.findall(r"\.amdhsa_(\w+_segment_fixed_size) (\d+)", code))
        assert re.search(wanted, code), name
        assert int(usage["private_segment_fixed_size"]) == 0, f"{name} spills"
        assert 0 < int(usage["group_segment_fixed_size"]) <= 48 * 1024, name
    return len(kernels)


@pytest.mark.parametrize("arch", INSTRUCTIONS)
def test_the_instruction_is_there_and_the_kernels_fit(arch, tmp_path):
    run_python(COMPILE, arch, cwd=tmp_path, on_host=True)
    for dtype, wanted in zip(("float16", "bfloat16", "float32"), INSTRUCTIONS[arch], strict=True):
        assert assert_kernels_fit((tmp_path / f"{dtype}.s").read_text(), wanted) == 6, dtype


COMPILE_ATTENTION = """
    import sys, tvm, tvm_miopen_fix
    from tvm.relax.op import matmul, permute_dims
    from support.relax_models import kernel_source, module, nn

    def body(q, k, v, mask):
        return matmul(nn.softmax(matmul(q, permute_dims(k, [0, 2, 1])) + mask), v)

    mod = module(body, *[(96, 577, 64)] * 3, (577, 577), dtype="float16")
    built = tvm.compile(mod, tvm_miopen_fix.target(sys.argv[1]))
    print(kernel_source(built, "asm"))
"""


@pytest.mark.parametrize("arch", ["gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_attention_has_the_instruction_and_fits(arch):
    assembly = run_python(COMPILE_ATTENTION, arch, on_host=True).stdout
    assert assert_kernels_fit(assembly, INSTRUCTIONS[arch][0]) > 0
