"""Keeps programs working that import modules by the names of release 0.1.0."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# From a former module to those that have its contents.
_MODULES = {
    "architectures": ["rocm.architectures"],
    "compile_tools": ["rocm.compile_tools"],
    "debian": ["sim.debian"],
    "rocm_libraries": ["rocm.libraries"],
    "models": [],
    "models.array_files": ["deploy.array_files"],
    "models.benchmark": ["deploy.benchmark"],
    "models.compiler": ["compiler"],
    "models.files": ["files"],
    "models.generation": ["generation", "errors"],
    "models.interface": ["interface"],
    "models.machines": ["deploy.machines"],
    "models.manifest": ["deploy.manifest"],
    "models.onnx_file": ["frontend.reader"],
    "models.runner": ["deploy.runner"],
}
_RENAMED = {"compile_onnx": "build_library"}


class _Importer:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, former = name.partition(".")
        if package != __package__ or former not in _MODULES:
            return None
        return ModuleSpec(name, self, is_package=not _MODULES[former])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = _MODULES[module.__name__.partition(".")[2]]
        vars(module).update(_contents(homes))


def _contents(homes: Sequence[str]) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for home in homes:
        names |= vars(import_module(f".{home}", __package__))
    names |= {former: names[now] for former, now in _RENAMED.items() if now in names}
    return {name: value for name, value in names.items() if not name.startswith("__")}


def install() -> None:
    sys.meta_path.append(_Importer())


def submodule(name: str) -> ModuleType:
    """For `tvm_miopen_fix.NAME`, where importing the package used to import that module too."""
    if name not in ("architectures", "rocm_libraries", "sim"):
        raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
    return import_module(f".{name}", __package__)
