"""`tvm-miopen inspect`, and what the help says of architectures."""

import onnx
import pytest

from support.damage import with_page_zeroed
from support.onnx_models import parse_model, rename
from support.processes import run_python
from support.released import released_library
from tvm_miopen_fix import compile_onnx
from tvm_miopen_fix.cli import main


def inspected(path, capsys):
    assert main(["inspect", str(path)]) == 0
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_it_shows_signature_options_architectures_and_metadata(tmp_path, capsys):
    model = parse_model("(float[N, 2] x) => (float[N, 2] y) { a = Neg(x) y = Relu(a) }")
    model.graph.node[0].name, model.producer_name = "head/neg", "[red]maker"
    onnx.helper.set_model_props(model, {"character": "字\n" * 6000, "\x1b[2J": "a\rb\x9b"})
    options = {"fp16": True, "keep_fp32": ["head/*"], "kernels": "own"}
    compile_onnx(rename(model, x="in\x07"), tmp_path / "m.so", "gfx90a,gfx11-generic", **options)
    lines = inspected(tmp_path / "m.so", capsys)
    assert {
        *(r"input in\x07 float32 [N, 2]", "output y float32 [N, 2]"),
        *("--fp16 yes", "--keep-fp32 head/*", "--layout auto", "--kernels own"),
        *("gfx90a 0 0", "gfx11-generic 0 0"),
        *("producer_name [red]maker", r"\x1b[2J a\rb\x9b"),
        "character " + r"字\n" * 30 + "... (12,000 characters)",
    } <= set(lines)


@pytest.mark.parametrize(("name", "tvm"), [("relax", "0.27"), ("relay", "0.19")])
def test_a_released_library_is_shown_with_no_gpu_and_no_tvm(tmp_path, name, tvm):
    (tmp_path / "model.so").write_bytes(released_library(name))
    source = """
        import sys
        from tvm_miopen_fix.cli import main
        assert main(["inspect", "model.so"]) == 0 and "tvm" not in sys.modules
    """
    shown = run_python(source, cwd=tmp_path, on_host=True).stdout
    assert f"compiled with TVM {tvm}" in shown and f"({name.title()})" in shown
    assert "gfx1102" in shown and "scores" in shown


def test_damage_is_reported(tmp_path, capsys):
    data = released_library("variants")
    for damaged in (with_page_zeroed(data, len(data) // 2), data[:-1], data[:5000]):
        (tmp_path / "model.so").write_bytes(damaged)
        assert main(["inspect", str(tmp_path / "model.so")]) == 1
        assert "model.so is cut short or damaged" in capsys.readouterr().err


def test_the_help_mentions_cards_and_generic_targets(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    with pytest.raises(SystemExit):
        main(["compile", "--help"])
    shown = capsys.readouterr().out
    assert "mi300x" in shown and "gfx11-generic" in shown
