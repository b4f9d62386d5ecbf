"""What runs in PyTorch, with one warning."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from support.processes import last_json, run_python
from support.torch_backend import assert_matches, compiled, on_gpu, our_warnings
from tvm_miopen_fix.interop.pytorch import exporting


def test_gradients_come_from_pytorch_and_inference_from_the_gpu():
    class Broken(nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            torch._dynamo.graph_break()
            return y.tanh()

    module = Broken(4, 2)
    function, twin = compiled(module), copy.deepcopy(module)
    with our_warnings() as texts:
        for x in (torch.randn(3, 4), torch.randn(5, 4)):
            function(x).sum().backward(), twin(x).sum().backward()
    assert len(texts) == 1
    assert "torch.no_grad()" in texts[0]
    torch.testing.assert_close(module.weight.grad, twin.weight.grad)
    assert_matches(function, module, x)


@torch.library.custom_op("tests::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


def asserting(x):
    torch._assert_async(x.abs().sum() > 0, "is not empty")
    return x + 1


@pytest.mark.parametrize(
    ("eager", "reason"),
    [
        (lambda x: halve(x) + 1, "tests.halve"),
        (lambda x: torch.linalg.det(x[0]), "not supported:\n  Det"),
        (lambda x: functional.dropout(x, 0.5), "module.eval()"),
        (lambda x: x + torch.randn_like(x), "torch.manual_seed"),
        (lambda x: functional.avg_pool2d(x, 2, divisor_override=3), "divisor_override"),
        (lambda x: x.mT.as_strided((2, 2), (1, 2)) + 1, "strides"),
        (lambda x: torch.fft.rfft(x), "complex numbers"),
        (asserting, "_assert_async"),
        (lambda x: x.logcumsumexp(-1), "the limits of exp"),
    ],
)
def test_what_cannot_be_compiled_runs_in_pytorch(eager, reason):
    function, x = compiled(eager), torch.randn(1, 2, 4, 4)
    with our_warnings() as texts:
        for seed in range(2):
            torch.manual_seed(seed)
            result = function(x)
            torch.manual_seed(seed)
            assert torch.equal(result, eager(x))
    assert len(texts) == 1
    assert reason in texts[0]


def test_tensors_on_another_kind_of_device_stay_there():
    with our_warnings() as texts:
        assert compiled(torch.tanh)(torch.ones(2, device="meta")).is_meta
    assert ["neither the CPU nor an AMD GPU" in text for text in texts] == [True]


def test_a_write_is_seen_through_another_input_in_the_same_memory():
    def doubled(x, same_memory):
        x.mul_(2)
        return same_memory + 1

    function, x = compiled(doubled), torch.ones(3, 2)
    assert on_gpu(function, x, torch.ones(2)).tolist() == [2, 2]
    with our_warnings() as texts, torch.no_grad():
        assert function(x, x[1]).tolist() == [5, 5]
    assert ["shares its memory" in text for text in texts] == [True]


def test_a_batch_norm_in_training_mode_updates_its_statistics():
    ours, theirs, x = nn.BatchNorm2d(3), nn.BatchNorm2d(3), torch.randn(2, 3, 4, 4)
    function = compiled(ours)
    with torch.no_grad(), our_warnings():
        for _ in range(2):
            torch.testing.assert_close(function(x), theirs(x))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_mistranslation_that_nobody_knows_of_is_caught_at_the_first_call(monkeypatch):
    def pooled(x):
        return functional.avg_pool2d(x, 2, divisor_override=3)

    monkeypatch.setattr(exporting, "refuse_mistranslations", lambda module: None)
    function = compiled(pooled)
    with our_warnings() as texts:
        for x in torch.randn(2, 1, 2, 4, 4):
            assert torch.equal(function(x), pooled(x))
    assert len(texts) == 1
    assert "differed from PyTorch's" in texts[0]


def test_sizes_that_the_library_refuses_run_in_pytorch(sessions, monkeypatch):
    def squeezed(x):
        return x.squeeze(0) + 1

    monkeypatch.setattr(exporting, "corrected", lambda program: program)
    function, x = compiled(squeezed, dynamic=True), torch.randn(2, 3)
    with our_warnings() as texts:
        assert torch.equal(function(x), squeezed(x))
    assert ["Squeeze" in text for text in texts] == [True]
    assert len(sessions) == 1 and torch.is_grad_enabled()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fp61": True}, "no option 'fp61'. It has fp16"),
        ({"layout": "hwcn"}, "layout is 'hwcn'"),
        ({"replay": "yes"}, "replay must be"),
    ],
)
def test_a_bad_option_is_an_error(options, message):
    with pytest.raises(RuntimeError, match=message):
        compiled(torch.tanh, options=options)(torch.ones(2))


def test_without_a_gpu_it_runs_in_pytorch_and_tvm_may_be_imported_first():
    source = """
        import json, tvm, torch, warnings
        with warnings.catch_warnings(record=True) as caught:
            y = torch.compile(lambda x: x + 1, backend="tvm_miopen")(torch.ones(2))
        print(json.dumps([y.tolist(), [str(each.message) for each in caught]]))
    """
    result, texts = last_json(run_python(source, on_host=True))
    assert result == [2, 2]
    assert ["no AMD GPU" in text for text in texts if "tvm_miopen" in text] == [True]


def test_the_back_end_is_found_by_its_name_and_a_second_process_compiles_nothing(tmp_path):
    source = """
        import torch
        module, x = torch.nn.Linear(4, 2), torch.randn(3, 4)
        with torch.no_grad():
            y = torch.compile(module, backend="tvm_miopen", dynamic=True)(x)
            torch.testing.assert_close(y, module(x))
    """
    libraries = []
    for _ in range(2):
        assert "Warning" not in run_python(source).stderr
        libraries.append({(path, path.stat().st_ino) for path in tmp_path.rglob("*.so")})
    assert len(libraries[0]) == 1
    assert libraries[1] == libraries[0]
