"""The manual's table of operators is the truth."""

from onnx import defs

from operators import cases as _  # noqa: F401 - importing them fills the table.
from operators.manual import documented_operators
from operators.table import CASES, Net, Variant
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

DOCUMENTED = documented_operators()
# The tests of the importer have these, and test_random_numbers.py the last.
TESTED_ELSEWHERE = {
    *("Constant", "ConstantOfShape", "Identity", "If", "Loop", "Range", "Scan", "Size", "Squeeze"),
    *("Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
}


def test_each_listed_operator_has_a_converter_and_each_of_ours_is_listed():
    if installed_generation() is RELAY:
        from tvm_miopen_fix.frontend.relay.importing import converters, stock_converters

        listed = {key for key, on_relay in DOCUMENTED.items() if on_relay}
        tvms = {key for key in listed if key[1] in stock_converters(defs.onnx_opset_version())}
    else:
        from tvm_miopen_fix.frontend.relax.conversion import converters, tvm_operators

        listed, domains = set(DOCUMENTED), ("", "com.microsoft")
        tvms = {(domain, name) for domain in domains for name in tvm_operators(domain)}
    ours = set(converters(installed_generation()))
    # Relay refuses these unless their inputs are constants, so the manual does not list them.
    only_of_constants = {
        ("", name) for name in ("Compress", "NonMaxSuppression", "NonZero", "Unique")
    }
    assert listed - ours - tvms == set()
    assert ours - listed == (only_of_constants if installed_generation() is RELAY else set())


def test_each_listed_operator_has_a_case():
    nets = (Net(case, Variant(half=False, symbolic=False)) for case in CASES)
    tested = {(node.domain, node.op_type) for net in nets for node in net.nodes}
    assert DOCUMENTED.keys() - tested == {("", name) for name in TESTED_ELSEWHERE}
