"""What makes results exact survives LLVM's AMDGPU back end, which the simulator does not run.

TVM tells that back end that there is no NaN, and that it may fuse any product with any sum.
"""

import re

import pytest

from support.processes import last_json, run_python

ARCHITECTURES = ("gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201")
FUSED = r"\b[vs]_(pk_|dual_)?(fma|mad_mix|mac)"
TESTS_FOR_NAN = r"\b[vs]_cmp_(o|u|class)_f"


@pytest.fixture(scope="module", params=ARCHITECTURES)
def kernels(request):
    """The assembly of each formula, for each type, on one element and on many."""
    source = """
        import json, re, sys, tvm, tvm_miopen_fix
        from tvm import relax
        from tvm.relax import op
        from support.relax_models import TensorInfo, kernel_source

        formulas = {
            "maximum": op.maximum,
            "replaced": lambda x, y: op.where(op.equal(x, x), x, y),
            "difference": lambda x, y: x * x - y * y,
            "sum": lambda x, y: x * x + y,
        }
        builder = relax.BlockBuilder()
        for name, formula in formulas.items():
            for dtype in ("float16", "float32", "float64"):
                for size in (1, 1 << 22):
                    x, y = (relax.Var(v, TensorInfo((size,), dtype).as_type()) for v in "xy")
                    with builder.function(f"{name}_{dtype}_{size}", [x, y]):
                        with builder.dataflow():
                            result = builder.emit_output(formula(x, y))
                        builder.emit_func_output(result)
        executable = tvm.compile(builder.get(), tvm_miopen_fix.target(sys.argv[1]))
        assembly = kernel_source(executable, "asm")
        print(json.dumps(dict(re.findall(r"^(\\w+_kernel):(.*?)s_endpgm", assembly, re.M | re.S))))
    """
    return last_json(run_python(source, request.param, on_host=True))


def code_of(kernels, operator):
    found = [code for name, code in kernels.items() if operator in name]
    assert len(found) == 6, list(kernels)
    return found


@pytest.mark.parametrize("operator", ["maximum", "where"])
def test_nan_is_still_tested_for(kernels, operator):
    for code in code_of(kernels, operator):
        assert re.search(TESTS_FOR_NAN, code), code


def test_both_products_of_a_difference_are_rounded(kernels):
    for code in code_of(kernels, "subtract"):
        assert not re.search(FUSED, code), code


def test_a_product_is_still_fused_with_a_sum(kernels):
    for code in code_of(kernels, "add"):
        assert re.search(FUSED, code), code
