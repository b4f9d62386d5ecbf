"""Whole networks through `torch.compile`, against eager mode."""

import pytest
import torch

from support.torch_backend import assert_matches, compiled
from support.torch_networks import VisionTransformer, Warper, resnet
from tvm_miopen_fix import sim


@pytest.mark.parametrize("network", [resnet, VisionTransformer, Warper])
def test_a_network_matches_at_three_sizes_with_one_compile(network, sessions):
    module = network().eval()
    function = compiled(module, dynamic=True)
    for shape in [(2, 3, 32, 40), (4, 3, 24, 24), (3, 3, 49, 35)]:
        before = sim.counters()["launches"]
        assert_matches(function, module, torch.randn(shape))
        assert sim.counters()["launches"] > before
    assert len(sessions) == 1
