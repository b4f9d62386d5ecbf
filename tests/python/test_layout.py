"""The rules that docs/dev/architecture.md gives for how the code is cut."""

import ast
import graphlib
import importlib
import importlib.util
import inspect
import re

import pytest

import tvm_miopen_fix
from support.processes import REPOSITORY, last_json, run_python

PACKAGE = REPOSITORY / "python/tvm_miopen_fix"
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}

# Lowest first.
LAYERS = (
    *("errors", "control", "support", "rocm", "tvm_compat", "library", "offload", "relax", "relay"),
    *("frontend", "compiler", "serving", "interop", "tools", "sim", "cli", "__main__"),
)


def imports_of(name):
    """The package's modules that this one imports, also inside functions."""
    package = name if FILES[name].stem == "__init__" else name.rpartition(".")[0]
    found = set()
    for node in ast.walk(ast.parse(FILES[name].read_text())):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            parts = (f"{source}.{alias.name}" for alias in node.names)
            found.update(part if part in FILES else source for part in parts)
    return found & FILES.keys()


def test_no_modules_import_each_other():
    order = list(
        graphlib.TopologicalSorter({name: imports_of(name) for name in FILES}).static_order()
    )
    assert order.index("tvm_miopen_fix.errors") < order.index("tvm_miopen_fix.compiler.targets")


def layer_of(name):
    return name.split(".")[1]


def test_each_layer_imports_only_from_lower_ones():
    assert {layer_of(name) for name in FILES if "." in name} == set(LAYERS)
    upwards = {
        (name, imported)
        for name in FILES.keys() - {"tvm_miopen_fix"}
        for imported in imports_of(name) - {"tvm_miopen_fix"}
        if LAYERS.index(layer_of(imported)) > LAYERS.index(layer_of(name))
    }
    assert upwards == set()


def test_relax_and_relay_do_not_import_each_other():
    def users(name):
        return {user for user in FILES if any(name in m.split(".") for m in imports_of(user))}

    for one, other in (("relax", "relay"), ("relay", "relax")):
        assert users(one)
        assert {user for user in users(one) if other in user.split(".")} == set()


def test_only_tvm_compat_asks_which_release_is_installed():
    question = re.compile(
        r"""(hasattr\((tvm|tirx?|s_tir|relax|relay|nodes)\b|getattr\((tvm|tirx?|relax), ")"""
        r"""|\btvm\.__version__|find_spec\("tvm\.|_RUNTIME_ONLY"""
    )
    askers = {layer_of(name) for name, file in FILES.items() if question.search(file.read_text())}
    assert askers == {"tvm_compat"}


def test_only_its_command_imports_the_simulator():
    simulator = {name for name in FILES if name.split(".")[1:2] == ["sim"]}
    users = {name for name in FILES.keys() - simulator if imports_of(name) & simulator}
    assert users == {"tvm_miopen_fix.cli.sim"}


@pytest.mark.parametrize("on_host", [True, False])
def test_importing_loads_none_of_the_simulator(on_host):
    source = "import json, sys, tvm, tvm_miopen_fix.cli; print(json.dumps(list(sys.modules)))"
    modules = last_json(run_python(source, on_host=on_host))
    assert "tvm_miopen_fix.relax.amdgpu.codegen" in modules
    assert [name for name in modules if name.startswith("tvm_miopen_fix.sim")] == []


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("core", ["core/"]),
        ("runtime/common", ["core/", "runtime/common/"]),
        ("runtime/contrib/miopen", ["core/", "runtime/common/"]),
        ("runtime/relax", ["core/", "runtime/common/"]),
        ("runtime/rocm", ["core/", "runtime/common/"]),
    ],
)
def test_cpp_includes_only_what_is_shared(folder, allowed):
    sources = [f for f in (REPOSITORY / "src" / folder).rglob("*") if f.suffix in (".cc", ".h")]
    paths = {path for f in sources for path in re.findall(r'#include "(.*/.*)"', f.read_text())}
    assert paths
    assert {path for path in paths if not path.startswith((*allowed, f"{folder}/"))} == set()


def test_the_package_uses_no_test_library():
    assert [name for name, file in FILES.items() if "unittest" in file.read_text()] == []


def test_the_reference_lists_what_is_public():
    reference = (REPOSITORY / "docs/python.md").read_text()
    listed = re.findall(r"^### `(\w+)", reference, re.MULTILINE)
    assert sorted(listed) == sorted(tvm_miopen_fix.__all__)


@pytest.mark.parametrize("name", sorted({*tvm_miopen_fix.__all__} - {"SetupError"}))
def test_public_functions_document_each_argument(name):
    function = getattr(tvm_miopen_fix, name)
    text = inspect.getdoc(function)
    if inspect.isclass(function):
        text += inspect.getdoc(function.__init__)
    assert re.search(r"^(Returns|Yields|Raises):", text, re.MULTILINE)
    assert [word for word in inspect.signature(function).parameters if f"{word}:" not in text] == []
