"""Sigmoid and SiLU in half precision, which take the GPU's quick instructions."""

import re

import ml_dtypes
import numpy as np
import pytest
from tvm import relax, te

from support.processes import last_json, run_python
from support.relax_models import module, nn, on_gpu
from tvm_miopen_fix.offload.device_math.quick import quick_sigmoid

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FUNCTIONS = {
    "sigmoid": (relax.op.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "silu": (nn.silu, lambda x: x / (1 + np.exp(-x))),
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_gives_the_nearest_result_or_nearly(name, dtype):
    operator, reference = FUNCTIONS[name]
    x = np.arange(2**16, dtype="uint16").view(dtype)
    actual = on_gpu(module(operator, x.shape, dtype=dtype))(x).view(dtype).astype("float64")
    exact = reference(x.astype("float64"))
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(actual[~finite], exact[~finite])
    actual, exact, limits = actual[finite], exact[finite], ml_dtypes.finfo(dtype)
    ulp = 2 ** np.floor(np.log2(np.maximum(abs(exact), float(limits.tiny)))) * float(limits.eps)
    assert (abs(actual - exact) / ulp).max() < 0.505


def test_only_half_precision_does_without_a_division():
    result = run_python(
        """
        import json, tvm, tvm_miopen_fix
        from support.relax_models import kernel_source, module, nn

        def assembly(dtype):
            silu = module(nn.silu, (256,), dtype=dtype)
            built = tvm.compile(silu, tvm_miopen_fix.target("gfx1100"))
            return kernel_source(built, "asm").partition("s_endpgm")[0]

        print(json.dumps({dtype: assembly(dtype) for dtype in ("float16", "bfloat16", "float32")}))
        """,
        on_host=True,
    )
    kernels = last_json(result)
    assert [dtype for dtype, code in kernels.items() if "v_div_" in code] == ["float32"]
    assert len(re.findall(r"\bv_\w+_f(?:16|32)", kernels["float16"])) <= 7


def test_the_benchmarks_cuda_is_as_quick():
    call = quick_sigmoid(te.var("x", "float32"), "float16")
    lowered = call.op.get_attr("cuda.FLowerIntrinsic")(call)
    assert re.findall(r"__\w+", str(lowered)) == ["__fdividef", "__expf"]
