"""`compile_onnx`, as a Python user calls it."""

import numpy as np
import pytest

from support.onnx_models import two_layer_model
from tvm_miopen_fix import compile_onnx
from tvm_miopen_fix.library.manifest import read_manifest
from tvm_miopen_fix.support.progress import report, watching

NAME = "serving/image:0"


def test_a_model_in_memory_is_compiled_and_not_changed(tmp_path):
    model = two_layer_model("N")
    before = model.SerializeToString()
    shapes = {NAME: np.array([2, 3, 8, 8])}
    compiled = compile_onnx(model, str(tmp_path / "model.so"), "gfx90a", shapes, fp16=True)
    assert model.SerializeToString() == before
    assert compiled.manifest == read_manifest(tmp_path / "model.so")
    assert compiled.manifest.architecture == "gfx90a"
    assert compiled.manifest.inputs[0].shape == (2, 3, 8, 8)


def test_each_step_is_named_once_and_watchers_hear_of_it(tmp_path):
    steps, watched = [], []

    def on_step(step):
        steps.append(step)
        report(step, 1, 2)

    with watching(lambda step, done, total: watched.append(step)):
        compile_onnx(two_layer_model(), tmp_path / "model.so", on_step=on_step)
    assert steps == list(dict.fromkeys(watched))
    assert {"Importing the model", "Compiling kernels", "Writing the library"} <= set(steps)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": b"bytes"}, "The model is a bytes"),
        ({"model": "missing.onnx"}, "missing.onnx does not exist"),
        ({"library": "model.dll"}, "must end in .so"),
        ({"arch": []}, "a name or a list of names"),
        ({"arch": ["gfx90a", 942]}, "a name or a list of names"),
        ({"arch": ["gfx90a", "gfx94"]}, "'gfx94' is not an AMD GPU architecture"),
        ({"shapes": (1, 3, 8, 8)}, "must give inputs their sizes"),
        ({"shapes": {NAME: (-1, 3, 8, 8)}}, "each 1 or more"),
        ({"shapes": {NAME: (1.0, 3, 8, 8)}}, "each 1 or more"),
        ({"layout": "last"}, "one of auto, nchw, nhwc"),
        ({"depthwise": True}, "one of own, miopen"),
    ],
)
def test_wrong_arguments(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        compile_onnx(**{"model": two_layer_model("N"), "library": "model.so"} | options)
    assert list(tmp_path.iterdir()) == []
