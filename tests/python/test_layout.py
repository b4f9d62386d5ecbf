"""The rules that docs/architecture.md gives for how the code is cut."""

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
    assert order.index("tvm_miopen_fix.errors") < order.index("tvm_miopen_fix.targets")


def test_only_its_command_imports_the_simulator():
    simulator = {name for name in FILES if name.split(".")[1:2] == ["sim"]}
    users = {name for name in FILES.keys() - simulator if imports_of(name) & simulator}
    assert users == {"tvm_miopen_fix.cli.sim"}


@pytest.mark.parametrize("on_host", [True, False])
def test_importing_loads_none_of_the_simulator(on_host):
    source = "import json, sys, tvm, tvm_miopen_fix.cli; print(json.dumps(list(sys.modules)))"
    modules = last_json(run_python(source, on_host=on_host))
    assert "tvm_miopen_fix.relax.codegen" in modules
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


@pytest.mark.parametrize("name", tvm_miopen_fix.__all__)
def test_public_functions_document_each_argument(name):
    function = getattr(tvm_miopen_fix, name)
    text = inspect.getdoc(function)
    if inspect.isclass(function):
        text += inspect.getdoc(function.__init__)
    assert re.search(r"^(Returns|Yields|Raises):", text, re.MULTILINE)
    assert [word for word in inspect.signature(function).parameters if f"{word}:" not in text] == []


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("architectures", "device_architecture"),
        ("compile_tools", "find_linker"),
        ("debian", "Archive"),
        ("rocm_libraries", "search_folders"),
        ("models.array_files", "read_inputs"),
        ("models.benchmark", "Benchmark"),
        ("models.compiler", "compile_onnx"),
        ("models.files", "replacing"),
        ("models.generation", "summarise"),
        ("models.interface", "TensorSpec"),
        ("models.machines", "LocalMachine"),
        ("models.manifest", "read_manifest"),
        ("models.onnx_file", "read_onnx"),
        ("models.runner", "LoadedModel"),
    ],
)
def test_former_module_names_still_import(module, name):
    assert callable(getattr(importlib.import_module(f"tvm_miopen_fix.{module}"), name))


def test_modules_that_came_with_the_package_are_still_its_attributes():
    source = (
        "import tvm_miopen_fix as t; print(t.sim.active(), t.architectures.normalise('GFX942'))"
    )
    assert run_python(source).stdout == "True gfx942\n"
