from tvm.autotvm import tophub

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix.compiler.building import build_library


def test_a_convolution_left_to_tvm_needs_no_download(tmp_path, monkeypatch):
    downloads = []
    monkeypatch.setattr(tophub, "download_package", lambda *package: downloads.append(package))
    monkeypatch.setattr(tophub, "AUTOTVM_TOPHUB_ROOT_PATH", tmp_path)
    monkeypatch.delenv("TOPHUB_LOCATION", raising=False)
    model = parse_model(
        "(double[1, 1, 4, 4] x) => (double[1, 1, 3, 3] y) { y = Conv(x, w) }",
        w=random_array(1, 1, 2, 2).astype("float64"),
    )
    (decision,) = build_library(model, tmp_path / "model.so").decisions
    assert not decision.offloaded
    assert downloads == []
