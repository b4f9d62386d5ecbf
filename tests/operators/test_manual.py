"""The manual's table of operators is the truth."""

from onnx import defs

from operators import cases as _  # noqa: F401 - importing them fills the table.
from operators.manual import documented_operators
from operators.table import CASES, Net, Variant
from tvm_miopen_fix.frontend.operators.operation import SHARED
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

DOCUMENTED = documented_operators()
# The tests of the importer have these, and test_random_numbers.py the last.
TESTED_ELSEWHERE = {
    *("Constant", "ConstantOfShape", "Identity", "If", "Loop", "Range", "Scan", "Size", "Squeeze"),
    *("Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
}


def test_each_listed_operator_has_a_converter_and_each_of_ours_is_listed():
    if installed_generation() is RELAY:
        from tvm.relay.frontend.onnx import _get_convert_map

        listed = {key for key, on_relay in DOCUMENTED.items() if on_relay}
        ours = set(SHARED)
        tvms = {key for key in listed if key[1] in _get_convert_map(defs.onnx_opset_version())}
    else:
        from tvm_miopen_fix.frontend.registry import our_operators
        from tvm_miopen_fix.frontend.relax import conversion as to_relax

        listed, domains = set(DOCUMENTED), ("", "com.microsoft")
        ours, tvms = (
            {(domain, name) for domain in domains for name in names(domain)}
            for names in (our_operators, to_relax.tvm_operators)
        )
    assert listed - ours - tvms == set()
    assert ours - listed == set()


def test_each_listed_operator_has_a_case():
    nets = (Net(case, Variant(half=False, symbolic=False)) for case in CASES)
    tested = {(node.domain, node.op_type) for net in nets for node in net.nodes}
    assert DOCUMENTED.keys() - tested == {("", name) for name in TESTED_ELSEWHERE}
