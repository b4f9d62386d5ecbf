"""Compiled graphs take and give tensors as eager mode does: types, strides, views and writes."""

import pytest
import torch
from torch import nn

from support.torch_backend import assert_matches, compiled, on_gpu
from support.torch_networks import conv_norm, randomised


def test_outputs_have_the_strides_of_eager_mode():
    conv = nn.Conv2d(3, 4, 1).to(memory_format=torch.channels_last)

    def features(x, spread):
        y = conv(x)
        return y, nn.functional.adaptive_avg_pool2d(y, 1) * 2, spread.t() + 1

    x = torch.randn(2, 3, 5, 6).to(memory_format=torch.channels_last)
    spread = torch.randn(4, 11)[:, 1::2]
    results = assert_matches(compiled(features, dynamic=True), features, x, spread)
    with torch.no_grad():
        for result, expected in zip(results, features(x, spread), strict=True):
            assert result.squeeze().stride() == expected.squeeze().stride()


def test_outputs_are_views_where_they_are_in_eager_mode():
    def views(x):
        y = x + torch.tensor([1.0, 2.0, 3.0, 4.0])
        return x[1:].t(), y, y[0], y.split(2, 1)[1], x.clone(), None, 3, torch.ones(2)

    function, x = compiled(views), torch.randn(3, 4)
    assert_matches(function, views, x)
    of_input, y, row, half, clone, _, _, ones = assert_matches(function, views, x)
    for tensor in (x, y, ones):
        tensor.fill_(7)
    assert [bool((each == 7).all()) for each in (of_input, row, half, clone)] == [1, 1, 1, 0]
    assert_matches(function, views, x)


def test_inputs_and_buffers_are_written_to():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x):
            x[0].mul_(2)
            self.total += x.sum(0)
            return x.relu_()

    def outcome(call, module):
        x = torch.linspace(-1, 2, 12).reshape(3, 4)
        results = [call(x) for _ in range(2)]
        assert results[0].data_ptr() == x.data_ptr()
        return x, module.total

    ours, theirs = Counter(), Counter()
    function = compiled(ours)
    torch.testing.assert_close(
        outcome(lambda *given: on_gpu(function, *given), ours), outcome(theirs, theirs)
    )


def test_a_graph_break_gives_two_graphs(sessions):
    def broken(x):
        y = x.exp().t()
        torch._dynamo.graph_break()
        return y.t().view(-1) + 1

    assert_matches(compiled(broken), broken, torch.randn(3, 4))
    assert len(sessions) == 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_module_in_half_precision(dtype):
    module = randomised(conv_norm(3, 4, 1)).to(dtype)
    assert_matches(compiled(module), module, torch.randn(2, 3, 4, 4).to(dtype), tolerance=0.03)


def test_autocast_is_followed():
    module, x = nn.Linear(8, 4), torch.randn(2, 8)
    function = compiled(module)
    with torch.autocast("cpu", torch.bfloat16):
        assert assert_matches(function, module, x, tolerance=0.02).dtype == torch.bfloat16
    assert assert_matches(function, module, x).dtype == torch.float32


def test_the_option_fp16_keeps_the_types(sessions):
    module = randomised(nn.Sequential(conv_norm(3, 8, 1), nn.ReLU(), conv_norm(8, 4, 1)))
    function = compiled(module, options={"fp16": True})
    assert_matches(function, module, torch.randn(2, 3, 4, 4), tolerance=0.01)
    assert sessions[0].manifest.fp16
