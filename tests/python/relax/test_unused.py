"""What keeps compile time linear and the weights uncopied. benchmarks/compile_scale.py measures."""

import numpy as np
from tvm import relax

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.relax import pipeline
from tvm_miopen_fix.tvm_compat import ir


def test_folding_leaves_nothing_for_tvms_quadratic_removal(monkeypatch):
    blocks = " ".join(
        f"c{i} = Conv(x{i}, w) x{i + 1} = BatchNormalization(c{i}, v, v, v, v)" for i in range(20)
    )
    model = parse_model(
        f"(float[1, 2, 3, 3] x0) => (float[1, 2, 3, 3] x20) {{ {blocks} }}",
        w=random_array(2, 2, 1, 1),
        v=np.float32([1, 2]),
    )
    module, remove, removed = import_model(model, {}).module, relax.analysis.remove_all_unused, []

    def count(function):
        return sum(len(block.bindings) for block in function.body.blocks)

    def counting(function):
        result = remove(function)
        removed.append(count(function) - count(result))
        return result

    monkeypatch.setattr(relax.analysis, "remove_all_unused", counting)
    pipeline.offload_to_miopen(module)
    assert removed and not any(removed)


def test_reading_weights_does_not_copy_them():
    weights = ir.constant(random_array(4, 4))
    assert np.shares_memory(ir.constant_array(weights), ir.constant_array(weights))
