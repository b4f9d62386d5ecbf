"""What mathematical functions become as real AMDGPU code, which the simulator does not run."""

import re

import pytest

from support.processes import last_json, run_python

# Our own functions, with the most vector instructions that each may take.
OWN = {"exp": 10, "sigmoid": 25, "tanh": 28, "erf": 21, "log1p": 33, "pow": 105}
# What LLVM makes of a division by 2 or 4. Such a product is exact, so fusing it changes nothing.
HALVING = r"(5\.0|2\.5)0*e-01"


@pytest.fixture(scope="module")
def kernels():
    """The assembly and the LLVM IR of a kernel with one thread, for each function."""
    result = run_python(
        """
        import json, re, sys, tvm, tvm_miopen_fix
        from unittest import mock
        from tvm import te
        from support.relax_models import kernel_source
        from tvm_miopen_fix.rocm import compile_tools

        def code(*names, dtype="float32"):
            x = te.placeholder((2,), dtype)

            def apply(name):
                operands = (x[0], x[1]) if name in ("pow", "fmod") else (x[0],)
                return getattr(tvm.tirx, name)(*operands)

            y = te.compute((1,), lambda _: sum(map(apply, names[1:]), apply(names[0])), "y")
            schedule = tvm.s_tir.Schedule(te.create_prim_func([x, y]))
            schedule.bind(*schedule.get_loops("y"), "threadIdx.x")
            built = tvm.compile(schedule.mod, tvm_miopen_fix.target("gfx1100"))
            # TVM adds functions of its own after the kernel.
            spans = {"asm": r"^main_kernel:.*?s_endpgm", "llvm": r"@main_kernel[(].*?^}"}
            return {
                form: re.search(kernel, kernel_source(built, form), re.M | re.S)[0]
                for form, kernel in spans.items()
            }

        with mock.patch.object(compile_tools, "_bitcode_files", list):
            kernels = {name: code(name) for name in sys.argv[1:]}
        kernels["waves"] = code("sin", "cos")
        kernels["pairs"] = code("sinh", "asinh", "acosh", "atanh")
        kernels["float64"] = code("pow", "tanh", "sin", "log1p", "fmod", dtype="float64")
        kernels["float16"] = code("fmod", "sin", dtype="float16")
        print(json.dumps(kernels))
        """,
        *OWN,
        on_host=True,
    )
    return last_json(result)


@pytest.mark.parametrize(("name", "most"), OWN.items())
def test_our_own_functions_are_short_and_need_no_bitcode(kernels, name, most):
    arithmetic = re.findall(r"\bv_(?!mov|dual_mov)\w+ ", kernels[name]["asm"])
    assert 5 < len(arithmetic) <= most


def test_nothing_is_left_to_llvms_exp_which_fusing_spoils(kernels):
    assert "@llvm.amdgcn.exp2.f32" in kernels["exp"]["llvm"]
    assert not [name for name, code in kernels.items() if "@llvm.exp.f32(" in code["llvm"]]


@pytest.mark.parametrize("kernel", ["waves", "float16"])
def test_sine_and_cosine_avoid_the_instructions_that_hold_for_small_arguments(kernels, kernel):
    assert "v_fma" in kernels[kernel]["asm"]
    assert not re.search(r"v_(sin|cos)_", kernels[kernel]["asm"])


@pytest.mark.parametrize("kernel", ["pairs", "float64"])
def test_no_product_of_the_device_library_can_be_fused_with_a_sum(kernels, kernel):
    ir = kernels[kernel]["llvm"]
    products = set(re.findall(rf"(%[\w.]+) = fmul (?!.*, {HALVING}$)", ir, re.M))
    summed = set(re.findall(r"%[\w.]+", " ".join(re.findall(r"= f(?:add|sub) (.*)", ir))))
    assert len(products) > 10
    assert not products & summed
