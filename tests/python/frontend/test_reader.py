"""Model files as users have them, and the files that they give by mistake."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from support.onnx_models import parse_model, random_array, read_onnx, two_layer_model
from tvm_miopen_fix.frontend.importer import import_model


def save_with_external_weights(model, path):
    options = {"location": "weights.data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **options)


def weights_of(model):
    return {t.name: numpy_helper.to_array(t).tolist() for t in model.graph.initializer}


@pytest.mark.parametrize("linked", [("model.onnx", "weights.data"), ("model.onnx",)])
def test_weights_behind_symbolic_links(linked, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir(), snapshot.mkdir()
    save_with_external_weights(two_layer_model(), blobs / "model.onnx")
    for name in linked:
        # The Hugging Face cache names its files by their contents.
        target = (
            (blobs / name).rename(blobs / f"{len(name)}f00") if len(linked) > 1 else blobs / name
        )
        (snapshot / name).symlink_to(f"../blobs/{target.name}")
    assert weights_of(read_onnx(snapshot / "model.onnx")) == weights_of(two_layer_model())


def test_external_weights_of_a_constant_node(tmp_path):
    model, weights = parse_model("(float[5] x) => (float[5] y) { y = Add(x, w) }"), random_array(5)
    constant = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(weights, "w"))
    model.graph.node.insert(0, constant)
    save_with_external_weights(model, tmp_path / "model.onnx")
    (attribute,) = read_onnx(tmp_path / "model.onnx").graph.node[0].attribute
    np.testing.assert_array_equal(numpy_helper.to_array(attribute.t), weights)


def test_weights_outside_the_models_folder_are_refused(tmp_path):
    save_with_external_weights(two_layer_model(), tmp_path / "model.onnx")
    model = onnx.load(tmp_path / "model.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights.data"
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="outside its folder"):
        read_onnx(tmp_path / "inner/model.onnx")


def test_a_model_that_was_loaded_without_its_weights(tmp_path):
    save_with_external_weights(two_layer_model(), tmp_path / "model.onnx")
    with pytest.raises(ValueError, match="'w1' are in another file"):
        import_model(onnx.load(tmp_path / "model.onnx", load_external_data=False), {})


@pytest.mark.parametrize("kind", ["textproto", "json", "onnxtxt"])
def test_a_model_as_text_is_named_with_the_way_to_convert_it(kind, tmp_path):
    model = parse_model("(float[5] x) => (float[5] y) { y = Relu(x) }")
    onnx.save(model, tmp_path / "model.onnx", kind)
    with pytest.raises(ValueError, match=f"ONNX model as text.*onnx.load.*'{kind}'"):
        read_onnx(tmp_path / "model.onnx")


def test_onnx_runtimes_own_format_is_named(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    options.log_severity_level = 3
    onnxruntime.InferenceSession(two_layer_model().SerializeToString(), options)
    with pytest.raises(ValueError, match=r"ONNX Runtime's own \.ort format"):
        read_onnx(tmp_path / "model.ort")
