"""Calls that PyTorch's ONNX exporter gets right for the values of a first call, but not for all."""

import pytest
import torch
from torch.nn import functional

from support.torch_backend import assert_matches, compiled, on_gpu


def test_integers_are_divided_exactly():
    def quotients(x, y):
        modes, count = ("floor", "trunc"), x.shape[0]
        divided = [x.div(by, rounding_mode=mode) for mode in modes for by in (y, 80, count)]
        return divided, x % count, x.round(), (x > 0) + (y > 0)

    function, y = compiled(quotients, dynamic=True), torch.tensor([1, 2, -3, 7])
    on_gpu(function, torch.arange(4), y)
    x = torch.tensor([2**24 + 1, -(2**24) - 3, 80 * 2**20 - 1, 3 * 2**40 + 1])
    assert_matches(function, quotients, x, y, tolerance=0)


@pytest.mark.parametrize("options", [{}, {"fp16": True}])
def test_floats_at_the_edges(options):
    def formulas(x, y):
        return (
            torch.atan2(x, y),
            torch.view_as_complex(torch.stack([y, x], -1)).angle(),
            torch.logaddexp(x, y),
            functional.binary_cross_entropy_with_logits(x, y.sigmoid(), reduction="none"),
        )

    function = compiled(formulas, options=options)
    on_gpu(function, *torch.rand(2, 8))
    x = torch.tensor([0, -0.0, 0, 200, -200, 3, -3, 100])
    y = torch.tensor([-1, -1, 0, 199, -200, 0, -0.0, 1e-3])
    assert_matches(function, formulas, x, y, tolerance=2e-3 if options else 1e-5)


def test_the_sign_of_nan_is_zero():
    def signs(x):
        return x.sign() * 2

    function = compiled(signs)
    on_gpu(function, torch.ones(4))
    assert_matches(function, signs, torch.tensor([torch.nan, -3, 0, torch.inf]))


def test_floats_are_divided_with_an_exact_remainder():
    def division(x, y):
        return x // y, x % y, x // 0.7, x % 0.7, 1 % y, x.div(y, rounding_mode="floor")

    function = compiled(division)
    on_gpu(function, torch.full([5], 1.25), torch.full([5], 0.5))
    x, y = torch.tensor([[1, -28, 1e6, -7, 6], [0.1, 0.7, 0.3, 2, -3]])
    assert_matches(function, division, x, y, tolerance=1e-7)


def test_nothing_is_true_in_an_empty_tensor():
    def found(x):
        kept = x[x[:, 0] > 0] > 1
        return kept.any(), kept.any(0)

    function = compiled(found)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for x in (torch.tensor([[2.0, 0], [0, 2]]), torch.zeros(2, 2)):
            assert_matches(function, found, x)


def test_a_scattered_mean_and_one_hot():
    def grouped(x, groups):
        means = [
            x.scatter_reduce(0, groups, x * 2, "mean", include_self=own) for own in (True, False)
        ]
        return means, functional.one_hot(groups, 3)

    function, x = compiled(grouped), torch.randn(4)
    assert_matches(function, grouped, x, torch.tensor([0, 2, 2, 0]))
    with pytest.raises(ValueError, match="index"):
        on_gpu(function, x, torch.tensor([0, 2, 2, -1]))


def test_a_range_of_floats_has_the_same_length():
    def ranges(x):
        count = x.shape[0]
        return torch.arange(0.5, count) * x, torch.arange(0, 1, 1 / count), torch.arange(0, 1, 0.04)

    function = compiled(ranges, dynamic=True)
    for count in (4, 25, 49):
        assert_matches(function, ranges, torch.randn(count))
