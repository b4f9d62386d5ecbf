"""Our schedules: their results on both wavefront sizes, and the form of their code."""

import re

import pytest
import tvm
from tvm import relax

import tvm_miopen_fix
from support.drawing import make_tensors_huge
from support.kernel_cases import CASES, check
from support.processes import run_python
from support.relax_models import constant, kernel_calls, kernel_source, module, nn, symbol
from tvm_miopen_fix.relax.kernels import grids

SHUFFLING = (
    *("argmax_with_ties", "global_pool", "global_pool_channels_last", "sum_of_everything"),
    *("softmax", "softmax_half", "softmax_of_many_channels", "layer_norm", "instance_norm_long"),
)


def kernels(mod):
    """The LLVM IR of each kernel, by name."""
    source = kernel_source(tvm.compile(mod, tvm_miopen_fix.target()), "llvm")
    return dict(re.findall(r"^define [^\n]*amdgpu_kernel [^@]*@(\w+)(.*?)^}", source, re.M | re.S))


@pytest.mark.parametrize("name", CASES)
def test_result_matches_numpy(name):
    check(CASES[name], CASES[name].compile())


def test_reductions_are_right_with_64_lanes():
    script = f"""
        import tvm
        from support.kernel_cases import CASES, check
        assert tvm.rocm().warp_size == 64
        for name in {SHUFFLING}:
            check(CASES[name], CASES[name].compile())
        """
    run_python(script, sim_options=["--arch", "gfx90a"])


@pytest.mark.parametrize("name", ["bias_relu", "depthwise", "softmax"])
def test_the_variant_for_huge_tensors_is_right(name, monkeypatch):
    make_tensors_huge(monkeypatch, 64)
    monkeypatch.setattr(grids, "_MOST_BLOCKS", 2)
    check(CASES[f"{name}_symbolic"], CASES[f"{name}_symbolic"].compile())


def test_fixed_sizes_may_be_huge_beside_symbolic_ones():
    weights, shape = constant(8, 64, 3, 3, 3), (2, 64, 2**22 + 1, symbol("h"), symbol("w"))
    code = kernels(module(lambda x: nn.conv3d(x, weights, padding=1), shape))
    assert any(name.startswith("tiled") and "mul nsw i64" in ir for name, ir in code.items())


def test_a_huge_grid_is_folded_to_fit_hips_limits():
    extents = {}

    @tvm.instrument.pass_instrument
    class Watch:
        def run_after_pass(self, mod, info):
            if info.name == "ScheduleKernels":
                extents.update(re.findall(r'launch_thread\("(\w+\.\w)", (\d+)\)', mod.script()))

    with tvm.transform.PassContext(instruments=[Watch()]):
        tvm.compile(module(nn.relu, (2**35,)), tvm_miopen_fix.target())
    columns, rows, threads = (int(extents[n]) for n in ("blockIdx.x", "blockIdx.y", "threadIdx.x"))
    assert columns * threads < 2**32
    assert columns * rows * threads * 4 == 2**35


@pytest.mark.parametrize("batch", [8, symbol("n")], ids=["fixed", "symbolic"])
def test_elementwise_work_moves_16_bytes_at_a_time_and_divides_in_32_bits(batch):
    bias = constant(512, 1, 1, dtype="float16")
    code = kernels(module(lambda x: nn.relu(x + bias), (batch, 512, 14, 14), dtype="float16"))
    ordinary = code[min(code, key=len)]
    assert "load <8 x half>" in ordinary and "store <8 x half>" in ordinary
    assert re.search(r"= [us](div|rem) i(16|32)", ordinary)
    assert not re.search(r"= [us](div|rem) i64", ordinary)


def test_symbolic_images_need_no_64_bit_division():
    shape = (symbol("n"), 16, symbol("h"), symbol("w"))
    code = kernels(module(lambda x: nn.max_pool2d(x, 3, 2, 1) + constant(16, 1, 1), shape))
    assert not re.search(r"= [us](div|rem) i64", code[min(code, key=len)])


@pytest.mark.parametrize(
    "body",
    [
        lambda x: nn.softmax(x * relax.const(0.125) + constant(8)),
        lambda x: (
            nn.relu(nn.conv2d(x, constant(4, 1, 3, 3), 1, 1, groups=4) + constant(4, 1, 1)) + x
        ),
        lambda x: nn.relu(nn.group_norm(x, constant(4), constant(4), 2, 1, [2, 3])),
    ],
    ids=["softmax", "depthwise", "norm"],
)
def test_neighbours_are_fused_into_one_kernel(body):
    assert len(kernels(module(body, (2, 4, 8, 8)))) == 1


@pytest.mark.parametrize("name", ["spelt_out_norm", "norm_with_a_power"])
def test_a_norm_that_is_spelt_out_becomes_one_kernel(name):
    assert len(kernels(CASES[name].module())) == 1


def test_a_few_long_rows_are_split_across_blocks():
    assert len(kernels(module(lambda x: relax.op.sum(x, 1), (2, 2**20)))) == 2


def test_a_reshape_stays_a_view():
    mod = module(lambda x: relax.op.matmul(relax.op.reshape(x, (6, 4)), constant(4, 3)), (4, 6))
    assert kernel_calls(tvm.compile(mod, tvm_miopen_fix.target())) == 0
