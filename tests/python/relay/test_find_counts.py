"""How often we call Find through TVM, by MIOpen's own log."""

import pytest

from support.miopen_log import finds
from support.processes import cold_miopen, run_python

PROGRAM = """
    import sys
    import tvm_miopen_fix
    from support.relay_models import build, call_conv2d, random, small_network

    def phase(name):
        print(f"PHASE {name} ", file=sys.stderr, flush=True)

    phase("compile")
    build(small_network())
    phase("repeated")
    for _ in range(100):
        call_conv2d(random(1, 3, 8, 8), random(4, 3, 3, 3), (1, 4, 6, 6))
    phase("dilated")
    for _ in range(5):
        call_conv2d(random(1, 8, 16, 16), random(4, 8, 3, 3), (1, 4, 12, 12), dilation=2)
    phase("lengths")
    for length in [*range(10, 30)] * 2:
        call_conv2d(random(1, 2, 1, length), random(3, 2, 1, 1), (1, 3, 1, length))
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    env = {"MIOPEN_ENABLE_LOGGING": 1, **cold_miopen(tmp_path_factory.mktemp("miopen"))}
    phases = run_python(PROGRAM, env=env).stderr.split("PHASE ")[1:]
    return dict(phase.split(" ", 1) for phase in phases)


def test_compiling_does_not_call_miopen(logs):
    assert "MIOpen(HIP)" in logs["repeated"]
    assert "MIOpen(HIP)" not in logs["compile"]


def test_a_hundred_calls_find_once(logs):
    assert finds(logs["repeated"]) == 1


def test_a_dilated_convolution_finds_once_with_enough_workspace(logs):
    assert finds(logs["dilated"]) == 1
    assert "Warning" not in logs["dilated"]


def test_twenty_lengths_seen_twice_find_twenty_times(logs):
    assert finds(logs["lengths"]) == 20
