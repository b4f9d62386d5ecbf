"""Channels-last networks are transposed only at their ends. Needs Relax, and compiles no kernel."""

import collections

import pytest
from tvm import relax

import networks
import tvm_miopen_fix
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.frontend.onnx.fp16.conversion import convert_to_float16
from tvm_miopen_fix.relax.pipeline import passes
from tvm_miopen_fix.relax.rewriting import run_passes
from tvm_miopen_fix.tvm_compat import ir

OPEN = ("batch", 3, "height", "width")


@pytest.mark.parametrize(
    ("name", "shape", "fp16", "transposes"),
    [
        ("resnet50", OPEN, False, 1),
        ("mobilenet_v2", None, True, 1),
        ("unet", OPEN, False, 2),
        ("yolov5s", None, True, 4),  # The image, and the one that each head has in the model.
    ],
)
def test_transposes_are_only_at_the_ends(name, shape, fp16, transposes):
    model = networks.NETWORKS[name](64)
    for dim, size in zip(
        model.graph.input[0].type.tensor_type.shape.dim, shape or (), strict=False
    ):
        dim.dim_param = str(size)
    target = tvm_miopen_fix.target("gfx942")
    steps = passes(target)
    count = [step.info.name for step in steps].index("ChooseLayouts") + 1
    imported = import_model(model, {}, convert_to_float16 if fp16 else None)
    with target:
        main = run_passes(imported.module, steps[:count])["main"]

    calls = collections.defaultdict(list)
    for value in relax.analysis.get_var2val(main).values():
        calls[ir.operator_name(value)].append(value)
    assert {call.attrs.data_layout for call in calls["nn.conv2d"]} == {"NHWC"}
    assert {ir.tensor_info(c).dtype for c in calls["nn.conv2d"]} == {f"float{16 if fp16 else 32}"}
    assert len(calls["permute_dims"]) == transposes
