"""Changed weights are never served stale, and never compiled again."""

import copy

import torch
from torch import nn

from support.torch_backend import assert_matches, compiled
from support.torch_networks import conv_norm, randomised


def network():
    return randomised(conv_norm(3, 4, 1))


def step_an_optimizer(module):
    module(torch.randn(2, 3, 4, 4)).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.1).step()


def write_through_numpy(module):
    module[0].weight.detach().numpy()[1, 2] += 1


CHANGES = (
    lambda module: module.load_state_dict(network().state_dict()),
    lambda module: module.load_state_dict(network().state_dict(), assign=True),
    step_an_optimizer,
    lambda module: setattr(module[0].weight, "data", torch.randn(4, 3, 1, 1)),
    lambda module: module[0].weight.data.mul_(2),
    lambda module: setattr(module[0], "weight", nn.Parameter(torch.randn(4, 3, 1, 1))),
    lambda module: module[1].running_mean.add_(1),
    lambda module: setattr(module[1], "running_var", torch.full([4], 3.0)),
    write_through_numpy,
)


def test_every_kind_of_change_is_seen(sessions):
    module, x = network(), torch.randn(2, 3, 4, 4)
    function = compiled(module)
    last = assert_matches(function, module, x)
    for change in CHANGES:
        change(module)
        result = assert_matches(function, module, x)
        assert not torch.allclose(result, last)
        last = result
    assert len(sessions) == 1


def test_instances_that_share_a_graph_keep_their_own_weights(sessions):
    modules, x = [network(), network()], torch.randn(2, 3, 4, 4)
    functions = list(map(compiled, modules))
    for _ in range(3):
        for function, module in zip(functions, modules, strict=True):
            assert_matches(function, module, x)
    assert len(sessions) == 1


def test_weights_without_a_version_and_plain_tensors_are_read_anew():
    with torch.inference_mode():
        module, offset = copy.deepcopy(network()), torch.zeros(4, 1, 1)

        def shifted(x):
            return module(x) + offset

        function, x = compiled(shifted), torch.randn(2, 3, 4, 4)
        for _ in range(2):
            assert_matches(function, shifted, x)
            module[0].weight.mul_(2), offset.add_(1)
