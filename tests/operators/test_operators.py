"""Every case of the table, on whichever GPU is present.

The cases that `-k` selects are compiled in few models. OPERATOR_VARIANTS=all adds the combinations
of type and sizes that are left out for time, and OPERATOR_SIZES=small shrinks the tensors.
"""

import os

import pytest

from operators import cases as _  # noqa: F401 - importing them fills the table.
from operators.running import assert_same, compile_and_run, expected
from operators.table import CASES, Variant
from tvm_miopen_fix.errors import SetupError
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

ON_RELAY = installed_generation() is RELAY
SUMMING = ("normalization", "pooling", "reductions", "sampling")


def variants_of(case):
    types, sizes = sorted({False, case.half}), sorted({False, not ON_RELAY})
    if os.environ.get("OPERATOR_VARIANTS") == "all":
        return [Variant(half, symbolic) for half in types for symbolic in sizes]
    if ON_RELAY:
        return [Variant(half, False) for half in types if not half or case.family in SUMMING]
    return [Variant(half=False, symbolic=True), Variant(case.half, symbolic=False)]


def is_refused(case):
    return ON_RELAY and case.relay_refuses


@pytest.fixture(scope="module")
def run(request, tmp_path_factory):
    items = [item for item in request.session.items if item.originalname == test_operator.__name__]
    selected = [(item.callspec.params["case"], item.callspec.params["variant"]) for item in items]
    folder, batches, failures = tmp_path_factory.mktemp("operators"), {}, set()

    def alone(case, variant):
        return compile_and_run([case], variant, folder / f"{case.name}-{variant}.so")[case]

    def in_batch(case, variant):
        key = (case.family, case.opset, variant)
        if is_refused(case) or key in failures:
            return alone(case, variant)
        if key not in batches:
            fellows = [
                c for c, v in selected if (c.family, c.opset, v) == key and not is_refused(c)
            ]
            try:
                batches[key] = compile_and_run(
                    fellows, variant, folder / f"{'-'.join(map(str, key))}.so"
                )
            except SetupError:
                failures.add(key)
                raise  # The other cases then run alone, to show which is at fault.
        return batches[key].pop(case)

    return in_batch


@pytest.mark.parametrize(
    ("case", "variant"),
    [pytest.param(c, v, id=f"{c.name}-{v}") for c in CASES for v in variants_of(c)],
)
def test_operator(case, variant, run):
    if is_refused(case):
        with pytest.raises(SetupError, match=case.relay_refuses):
            run(case, variant)
        return
    for actual, wanted in zip(run(case, variant), expected(case, variant), strict=True):
        assert_same(actual, wanted, case, variant)
