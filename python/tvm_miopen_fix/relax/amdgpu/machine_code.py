"""Runs TVM's AMDGPU generator for its LLVM IR, and LLVM's back end once on that.

TVM runs the back end twice, for the object and for a listing, and that is a third of a compilation.
The back end skips a kernel that asks for instructions which the GPU lacks. So TVM compiles for a
GPU that does not exist, and the kernels lose that request afterwards. The object is the same.
"""

import functools
import json
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass

import tvm

from ...errors import SetupError
from ...rocm.stand_in import Generator
from ...tvm_compat.llvm_ir import compiled, listing
from ...tvm_compat.types import IRModule, Target

_CREATE_MODULE = "ffi.Module.create.rocm"
# No GPU has both, and no pass before the back end looks at them.
_IMPOSSIBLE = ("+dot3-insts", "+dot8-insts")
_FEATURES = re.compile(rf'( "target-features"="[^"]*?),?{re.escape(",".join(_IMPOSSIBLE))}"')
_METADATA = re.compile(r"^!(\d+) = ", re.M)


@dataclass(frozen=True)
class _Build:
    target: Target
    files: Callable[[], list[str]]
    link: Callable[[str, bytes], bytes]


# TVM's callbacks tell nothing about the build that they belong to.
_build: ContextVar[_Build] = ContextVar("build")


def generate(
    tvm_generator: Generator,
    mod: IRModule,
    target: Target,
    files: Callable[[], list[str]],
    link: Callable[[str, bytes], bytes],
) -> object:
    """Returns the module with the kernels of `mod`.

    `files` lists the IR that the kernels are linked with. `link` makes the code that a GPU loads,
    from the optimised IR and the object.
    """
    token = _build.set(_Build(target, files, link))
    try:
        return tvm_generator(mod, tvm.target.Target(_llvm_target(target, *_IMPOSSIBLE)))
    finally:
        _build.reset(token)


def install() -> None:
    create = tvm.get_global_func(_CREATE_MODULE, allow_missing=True)  # It comes with the runtime.
    hooks = {
        "tvm_callback_rocm_bitcode_path": lambda: _build.get().files(),
        "tvm_callback_rocm_link": lambda _empty_object: b"",
        _CREATE_MODULE: functools.partial(_create_module, create),
        "tvm_miopen_fix.rocm.listing": listing,  # For a module's inspect_source("asm").
    }
    for name, hook in hooks.items():
        tvm.register_global_func(name, hook, override=True)


def _create_module(
    create: Callable[..., object] | None,
    code: bytes,
    code_format: str,
    functions: object,
    sources: Mapping[str, str],
) -> object:
    if create is None:
        raise SetupError(f"TVM's ROCm runtime lacks {_CREATE_MODULE}. Install TVM's own wheel.")
    if (build := _build.get(None)) is None:
        return create(code, code_format, functions, sources)
    ir = _for_target(str(sources["hip"]), build.target)
    return create(build.link(ir, compiled(ir)), code_format, functions, {"hip": ir})


def _for_target(ir: str, target: Target) -> str:
    """Returns IR without the impossible features, which names its GPU as TVM's loader expects."""
    text = json.dumps(_llvm_target(target)).replace('"', r"\22")
    number = 1 + max(map(int, _METADATA.findall(ir)), default=0)
    flag = f'!llvm.module.flags = !{{!{number}}}\n!{number} = !{{i32 2, !"tvm_target", !"{text}"}}'
    real = _FEATURES.sub(r'\1"', ir).replace(' "target-features"=""', "")
    return f"{real}\n{flag}\n"


def _llvm_target(target: Target, *more_features: str) -> dict[str, object]:
    """Returns what LLVM reads of a ROCm target."""
    features = [*map(str, target.attrs.get("mattr", ())), *more_features]
    names = {name: str(target.attrs[name]) for name in ("mtriple", "mcpu")}
    return {"kind": "llvm", **names, "mattr": features}
