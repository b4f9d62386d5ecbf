"""The manual's table of operators is the truth."""

from operators import cases as _  # noqa: F401 - importing them fills the table.
from operators.manual import documented_operators
from operators.table import CASES, Net, Variant
from tvm_miopen_fix.frontend.onnx.own_operators import DOMAIN
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

ON_RELAY = installed_generation() is RELAY
DOCUMENTED = documented_operators()
# The tests of the importer have these, and test_random_numbers.py the last.
TESTED_ELSEWHERE = {
    *("Constant", "ConstantOfShape", "Identity", "If", "Loop", "Range", "Scan", "Size", "Squeeze"),
    *("Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
}


def test_each_listed_operator_has_a_converter_and_each_of_ours_is_listed():
    if ON_RELAY:
        from tvm_miopen_fix.frontend.relay.conversion import converters, tvm_operators
    else:
        from tvm_miopen_fix.frontend.relax.conversion import converters, tvm_operators

    listed = {key for key, on_relay in DOCUMENTED.items() if on_relay or not ON_RELAY}
    tvms = {(domain, name) for domain in ("", "com.microsoft") for name in tvm_operators(domain)}
    ours = {key for key in converters(installed_generation()) if key[0] != DOMAIN}
    assert listed - ours - tvms == set()
    assert ours - DOCUMENTED.keys() == set()


def test_each_listed_operator_has_a_case():
    nets = (Net(case, Variant(half=False, symbolic=False)) for case in CASES)
    tested = {(node.domain, node.op_type) for net in nets for node in net.nodes}
    assert DOCUMENTED.keys() - tested == {("", name) for name in TESTED_ELSEWHERE}
