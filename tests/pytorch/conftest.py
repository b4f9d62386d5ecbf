import pytest
import torch

from tvm_miopen_fix.interop.pytorch import compiled


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch):
    monkeypatch.setenv("TVM_MIOPEN_MODEL_CACHE", str(tmp_path / "models"))
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def sessions(monkeypatch):
    """The sessions that the back end opens, one for each graph that it compiles."""
    opened = []

    class Noted(compiled.Session):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            opened.append(self)

    monkeypatch.setattr(compiled, "Session", Noted)
    return opened
