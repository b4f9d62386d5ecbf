"""Symbolic sizes and Python's numbers under `torch.compile`."""

import torch
from torch.nn import functional

from support.torch_backend import assert_matches, compiled


def test_a_marked_axis_compiles_once(sessions):
    def centred(x):
        return x - x.sum(0) / x.shape[0], x.shape[0] * 2

    function = compiled(centred)
    for rows in (2, 3, 7):
        x = torch.randn(rows, 4)
        torch._dynamo.mark_dynamic(x, 0)
        assert_matches(function, centred, x)
    assert len(sessions) == 1


def test_by_default_the_second_size_compiles_for_all_others(sessions):
    function = compiled(torch.tanh)
    for rows in (2, 3, 4, 9, 2):
        assert_matches(function, torch.tanh, torch.randn(rows, 5))
    assert [session.inputs[0].is_static for session in sessions] == [True, False]


def test_sizes_that_were_equal_or_not_one_or_even_get_their_own_graph():
    def branching(x):
        y = x.squeeze() + x.sum(1, keepdim=True).squeeze(0)
        return y * 2 if x.shape[1] % 2 else y

    function = compiled(branching, dynamic=True)
    for shape in [(4, 4), (6, 4), (1, 4), (3, 5)]:
        assert_matches(function, branching, torch.randn(shape))


def test_an_integer_that_no_tensor_has_as_a_size_compiles_once(sessions):
    def resized(x, height):
        return functional.interpolate(x, size=(height, 5), mode="bilinear") + height

    function = compiled(resized, dynamic=True)
    for height in (7, 9, 12):
        assert_matches(function, resized, torch.randn(2, 3, 4, 6), height)
    assert len(sessions) == 1


def test_each_call_has_its_own_floats_and_negative_integers():
    def scaled(x, factor, slope, shift):
        return functional.leaky_relu(x * factor, slope) + shift

    function = compiled(scaled, dynamic=True)
    for numbers in [(0.5, 0.1, -3), (1.5, 0.1, -3), (2.5, 0.3, -4)]:
        assert_matches(function, scaled, torch.randn(2, 3), *numbers)


def test_a_size_may_depend_on_data():
    def positive(x):
        rows = x[x[:, 0] > 0] * 2
        return rows.t(), rows.shape[0]

    function = compiled(positive, fullgraph=True)
    for _ in range(3):
        assert_matches(function, positive, torch.randn(9, 2))
