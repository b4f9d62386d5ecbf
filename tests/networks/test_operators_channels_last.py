"""The table of operators again, with each image stored channels-last. Needs Relax and gfx942."""

import collections
import dataclasses
import functools

import numpy as np
import pytest

import tvm_miopen_fix
from operators import cases as _  # noqa: F401 - importing them fills the table.
from operators.running import assert_same, compile_and_run, expected
from operators.table import CASES, Net, Variant

VARIANTS = [Variant(half=False, symbolic=True), Variant(half=True, symbolic=False)]


def behind_convolutions(case):
    """Passes each image through a depthwise convolution that changes nothing but the layout."""

    @functools.wraps(case.build)
    def build(net):
        plain_input = net.input

        def convolved_input(shape, make, name=None):
            x, words = plain_input(shape, make, name), shape.split()
            if len(words) != 4 or net.feeds[x].dtype != net.dtype or not net.feeds[x].size:
                return x
            if not words[1].isdecimal() or (channels := int(words[1])) == 1:
                return x
            net.has_image = True
            return net.Conv(x, net.floats(np.ones((channels, 1, 1, 1))), group=channels)

        net.input, net.has_image = convolved_input, False
        return case.build(net)

    return dataclasses.replace(case, build=build)


BATCHES = collections.defaultdict(list)
for each in filter(lambda c: Net(c, VARIANTS[0]).has_image, map(behind_convolutions, CASES)):
    for kind in VARIANTS[: 1 + each.half]:
        BATCHES[each.family, each.opset, kind].append(each)


@pytest.mark.parametrize(("family", "opset", "variant"), BATCHES, ids=str)
def test_family(family, opset, variant, tmp_path):
    cases = BATCHES[family, opset, variant]
    with tvm_miopen_fix.offload_report() as decisions:
        results = compile_and_run(cases, variant, tmp_path / "model.so")
    assert any("NHWC" in decision.description for decision in decisions)
    for case in cases:
        for actual, wanted in zip(results[case], expected(case, variant), strict=True):
            try:
                assert_same(actual, wanted, case, variant)
            except AssertionError as error:
                raise AssertionError(f"{case.name}: {error}") from error
