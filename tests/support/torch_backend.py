"""Calls a function through `torch.compile`, and sees where it has run."""

import warnings
from contextlib import contextmanager

import torch

from tvm_miopen_fix import sim


def compiled(function, **options):
    return torch.compile(function, backend="tvm_miopen", **options)


@contextmanager
def our_warnings():
    """Yields a list that afterwards has the texts of the back end's warnings."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    texts += [str(each.message) for each in caught if "tvm_miopen" in str(each.message)]


def on_gpu(function, *arguments):
    """Calls a compiled function for inference. All its graphs must run on the simulated GPU."""
    before = sim.counters()["bytes_copied"]
    with our_warnings() as texts, torch.no_grad():
        result = function(*arguments)
    assert texts == [], texts
    assert sim.counters()["bytes_copied"] > before
    return result


def assert_matches(function, eager, *arguments, tolerance=1e-4):
    """Returns the compiled function's result."""
    result = on_gpu(function, *arguments)
    with torch.no_grad():
        torch.testing.assert_close(result, eager(*arguments), rtol=tolerance, atol=tolerance)
    return result
