"""A library keeps what its model says about itself."""

import onnx
import pytest

from support.onnx_models import parse_model
from support.released import released_library
from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.library.manifest import read_manifest
from tvm_miopen_fix.library.metadata import ModelMetadata

PROPERTIES = {
    "character": "\n".join(map(chr, range(0x4E00, 0x4E00 + 6000))),
    'a "key"\\': "\0\x1b[2J\r\t\N{GRINNING FACE}\\00",
    "": "",
}


def test_any_text_is_kept(tmp_path):
    model = parse_model("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.producer_name, model.domain, model.doc_string = "Paddle", "org.example", "Größe"
    model.graph.doc_string, model.model_version = "A graph", 2**63 - 1
    onnx.helper.set_model_props(model, PROPERTIES | {"latin": "caf?"})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace(b"caf?", b"caf\xe9"))
    compile_onnx(tmp_path / "model.onnx", tmp_path / "model.so")
    properties = PROPERTIES | {"latin": "caf\N{REPLACEMENT CHARACTER}"}
    with Session(tmp_path / "model.so") as session:
        assert session.manifest.metadata == ModelMetadata(
            "Paddle", "model", "org.example", "Größe", "A graph", 2**63 - 1, properties
        )


@pytest.mark.parametrize("name", ["relax", "relay"])
def test_released_libraries_have_none(tmp_path, name):
    (tmp_path / "model.so").write_bytes(released_library(name))
    assert read_manifest(tmp_path / "model.so").metadata == ModelMetadata()
