"""Touches every part that depends on TVM's release. `make test-all` runs it on older ones."""

import os
import sys

import numpy as np
import pytest
import tvm
from tvm import relax

import tvm_miopen_fix
from support import miopen_log
from support.processes import last_json, run_python
from support.relax_models import (
    assert_close,
    batch_norm,
    constant,
    module,
    nn,
    on_cpu,
    on_gpu,
    random,
    symbol,
)

SAME_TVM = {"PYTHONPATH": os.environ.get("PYTHONPATH")}


def classifier(x):
    y = nn.relu(batch_norm(nn.conv2d(x, constant(4, 3, 3, 3), padding=(1, 0, 2, 1), strides=2), 4))
    y = nn.conv2d_transpose(y, constant(4, 3, 2, 2), strides=2, groups=2) + constant(6, 1, 1)
    features = relax.op.mean(y, axis=[2, 3])
    return nn.log_softmax(relax.op.linear(features, constant(5, 6), constant(5)))


def test_this_is_the_release_under_test():
    assert tvm.__version__.startswith(os.environ.get("EXPECTED_TVM", "0.27") + ".")


def test_exported_library_runs_in_a_process_that_imports_only_tvm(tmp_path):
    mod = module(classifier, (symbol("batch"), 3, 8, 8))
    tvm.compile(mod, tvm_miopen_fix.target()).export_library(str(tmp_path / "model.so"))
    x = random(2, 3, 8, 8)
    np.save(tmp_path / "x.npy", x)
    result = run_python(
        """
        import json, numpy, tvm
        machine = tvm.relax.VirtualMachine(tvm.runtime.load_module("./model.so"), tvm.rocm(1))
        x = tvm.runtime.tensor(numpy.load("x.npy"), tvm.rocm(1))
        seconds = machine.time_evaluator("main", tvm.rocm(1), number=2)(x).mean
        print(json.dumps([tvm.__version__, seconds, machine["main"](x).numpy().tolist()]))
        """,
        cwd=tmp_path,
        env={**SAME_TVM, "MIOPEN_ENABLE_LOGGING": 1},
    )
    version, seconds, output = last_json(result)
    assert version == tvm.__version__
    assert seconds > 0
    assert_close(np.array(output, "float32"), on_cpu(mod)(x))
    assert miopen_log.finds(result.stderr) == 2


@pytest.mark.filterwarnings("ignore:TVM 0.26 cannot fuse")
def test_symbolic_image_size_runs_without_export():
    run = on_gpu(module(classifier, (1, 3, symbol("height"), symbol("width"))))
    x = random(1, 3, 7, 10)
    assert_close(run(x), on_cpu(module(classifier, x.shape))(x))


def test_target_with_the_wrong_wavefront_is_corrected():
    mod = module(lambda x: relax.op.sum(x, axis=1), (2, 300))
    run = on_gpu(mod, tvm.target.Target({"kind": "rocm"}))
    assert_close(run(random(2, 300)), random(2, 300).sum(axis=1))


def test_convolution_that_stays_with_tvm_is_right():
    x = random(2, 4, 5, 6, dtype="int32")
    mod = module(
        lambda x: nn.conv2d(x, constant(4, 4, 2, 3, dtype="int32")), x.shape, dtype="int32"
    )
    assert_close(on_gpu(mod)(x), on_cpu(mod)(x), 0)


def test_errors_keep_their_kind():
    with pytest.raises(ValueError, match="There is no rocm:7"):
        tvm.runtime.empty((4,), "float32", tvm.rocm(7))


def test_amd_code_is_generated_with_no_gpu():
    result = run_python(
        """
        import tvm, tvm_miopen_fix
        from support.relax_models import kernel_source, module, nn
        executable = tvm.compile(module(nn.relu, (8,)), tvm_miopen_fix.target("gfx1102"))
        print(kernel_source(executable, "asm"))
        """,
        on_host=True,
        env={"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert ".amdhsa_code_object_version 5" in result.stdout
    assert ".wavefront_size: 32" in result.stdout
