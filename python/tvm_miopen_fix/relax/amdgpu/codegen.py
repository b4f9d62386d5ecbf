"""Makes TVM's AMDGPU generator produce the right code object, on any machine."""

import functools
import logging
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tvm

from ...offload import barriers
from ...offload.device_math import lowering, rocm_library
from ...offload.target_queries import PORTABLE_THREAD_LIMIT, require_sound_shuffles, wavefront_size
from ...rocm import stand_in
from ...rocm.architectures import isa_version, present_architecture
from ...tvm_compat import llvm
from ...tvm_compat.types import IRModule, Target
from . import machine_code
from .parallel import build_in_groups

_log = logging.getLogger(__name__)
_HARDWARE_THREAD_LIMIT = 1024


@functools.cache  # A second time would wrap the hooks in themselves.
def install() -> None:
    generate = tvm.get_global_func("target.build.rocm", allow_missing=True)
    if generate is None:  # A TVM without LLVM.
        return
    if (chosen := stand_in.code_generator(generate) or generate) is generate:
        chosen = functools.partial(_generate_for_gpu, generate)
    hooks = {
        "target.build.rocm": functools.partial(_generate, chosen),
        "tvm_callback_rocm_get_arch": present_architecture,
    }
    for name, hook in hooks.items():
        tvm.register_global_func(name, hook, override=True)
    machine_code.install()
    _correct_targets()
    barriers.install(tvm.ir.Op.get("tirx.tvm_storage_sync"))
    lowering.install("tirx")


def _correct_targets() -> None:
    """TVM assumes 64 lanes. On RDNA its reductions would then read lanes that do not exist."""
    stock_build = tvm.tirx.build

    @functools.wraps(stock_build)
    def build(
        mod: IRModule,
        target: Target | str | dict[str, object] | None = None,
        pipeline: object = "default",
    ) -> object:
        chosen = tvm.target.Target.current() if target is None else target
        if isinstance(chosen, str | dict):
            chosen = tvm.target.Target(chosen)
        if chosen is not None and chosen.kind.name == "rocm":
            lanes = wavefront_size(chosen)
            if chosen.attrs["thread_warp_size"] != lanes:
                _log.info("Compiling for %d lanes, which %s has", lanes, chosen.attrs["mcpu"])
                chosen = tvm.target.Target({**chosen.export(), "thread_warp_size": lanes})
            return build_in_groups(mod, chosen, pipeline=pipeline)
        return stock_build(mod, target, pipeline)

    tvm.tirx.build = build


def _generate(generate: stand_in.Generator, mod: IRModule, target: Target) -> object:
    assumed, lanes = target.attrs["thread_warp_size"], wavefront_size(target)
    if assumed != lanes:  # A function with a target of its own escapes the correction.
        raise ValueError(
            f"A kernel's target has thread_warp_size {assumed}, but {target.attrs['mcpu']} has "
            f"{lanes} lanes, so reductions would be wrong. Set thread_warp_size to {lanes}, or "
            "use tvm_miopen_fix.target()."
        )
    llvm.require_architecture(target.attrs["mcpu"])
    require_sound_shuffles(mod, target)
    with _thread_limit_of(target):
        return generate(mod, target)


@contextmanager
def _thread_limit_of(target: Target) -> Iterator[None]:
    """TVM marks kernels with the limit of the GPU present, or 256, whatever the target says."""
    limit = max(target.attrs["max_num_threads"], target.attrs["max_threads_per_block"])
    assume = tvm.get_global_func("tvm_miopen_fix.rocm.assume_thread_limit", allow_missing=True)
    possible = _HARDWARE_THREAD_LIMIT if assume or tvm.rocm().exist else PORTABLE_THREAD_LIMIT
    if limit > possible:
        raise ValueError(
            f"The target allows {limit} threads in a block, but kernels compiled here can have "
            f"{possible} at most. Lower max_num_threads and max_threads_per_block."
        )
    if assume is None:
        yield
        return
    assume(limit)
    try:
        yield
    finally:
        assume(0)


def _generate_for_gpu(tvm_generator: stand_in.Generator, mod: IRModule, target: Target) -> object:
    from ...rocm import compile_tools

    def files() -> list[str]:
        functions = lowering.CalledFunctions(mod)
        mathematics = functions.write(folder)
        if functions.need_library:  # Most kernels can do without it.
            bitcode = compile_tools.require_bitcode(llvm.major_version())
            mathematics.append(rocm_library.write_fenced(bitcode, folder))
        return [*mathematics, str(barriers.DEFINITIONS), str(options)]

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        version = compile_tools.code_object_version(target.attrs["mcpu"])
        options = folder / "options.ll"
        options.write_text(_options_module(target, version))
        return machine_code.generate(tvm_generator, mod, target, files, _link)


def _options_module(target: Target, version: int) -> str:
    """LLVM IR that sets the format's version and the constants that steer the device library.

    ROCm has a file for each constant, but older releases lack those of newer GPUs.
    """
    constants = {
        "ABI_version": f"i32 {version * 100}",
        "ISA_version": f"i32 {isa_version(target.attrs['mcpu'])}",
        "correctly_rounded_sqrt32": "i8 1",
        "daz_opt": "i8 0",
        "finite_only_opt": "i8 0",
        "unsafe_math_opt": "i8 0",
        "wavefrontsize64": f"i8 {int(wavefront_size(target) == 64)}",
    }
    lines = [
        f"@__oclc_{name} = linkonce_odr hidden addrspace(4) constant {value}"
        for name, value in constants.items()
    ]
    lines.append("!llvm.module.flags = !{!0}")
    lines.append(f'!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version * 100}}}')
    return "\n".join(lines)


def _link(_ir: str, relocatable: bytes) -> bytes:
    from ...rocm import compile_tools

    linker = compile_tools.require_linker(compile_tools.version_of(relocatable))
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "kernels.o"), Path(folder, "kernels.hsaco")
        source.write_bytes(relocatable)
        # HIP would refuse an undefined symbol too, but without naming it.
        command = [str(linker), "-shared", "--no-undefined", str(source), "-o", str(result)]
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode != 0:
            raise RuntimeError(f"{linker} could not link the GPU kernels:\n{finished.stderr}")
        return result.read_bytes()
