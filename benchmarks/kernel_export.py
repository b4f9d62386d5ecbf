"""Compiles a workload as `tvm.compile` does, and gives its kernels in a form that needs no TVM."""

import base64
import sys
from unittest import mock

import tvm
from tvm import relax

import tvm_miopen_fix
from tvm_miopen_fix.relax.kernels import builders
from tvm_miopen_fix.tvm_compat import tir

STAND_IN = {"kind": "cuda", "arch": "sm_80"}


class _CapturedError(Exception):
    """Ends the build, once the kernels are known."""


def export(operator, shape, dtype, arch, as_cuda):
    """The code, the launches in order, and the bytes of each temporary buffer."""
    record = {}
    build = tvm.tirx.build
    generator = "target.build.cuda" if as_cuda else "target.build.rocm"

    def build_kernels(mod, target=None, **_):
        (function,) = (f for f in mod.functions.values() if not f.attrs.get("tirx.is_host_func"))
        buffers = (n.buffer for n in tir.find(function.body) if tir.kind(n) == "AllocBuffer")
        record["temporaries"] = {
            buffer.name: int(buffer.shape[0]) * builders.bytes_of(str(buffer.dtype))
            for buffer in buffers
            if buffer.scope() == "global"
        }
        return build(mod, tvm.target.Target(STAND_IN, host="llvm") if as_cuda else target)

    def capture(mod, target):
        names = sorted((name.name_hint for name in mod.functions), key=lambda n: (len(n), n))
        record["launches"] = [_launch(name, mod[name]) for name in names]
        built = tvm.get_global_func(generator)(mod, target)
        if as_cuda:
            record["source"] = built.inspect_source()
        raise _CapturedError

    link = tvm.get_global_func("tvm_callback_rocm_link")

    def keep_code_object(relocatable):
        code = link(relocatable)
        record["code_object"] = base64.b64encode(code).decode()
        return code

    mod = _module(operator, [shape, *operator.other_inputs(shape)], dtype)
    tvm.register_global_func("tvm_callback_rocm_link", keep_code_object, override=True)
    try:
        with (
            mock.patch.object(tvm.tirx, "build", build_kernels),
            mock.patch.object(sys.modules["tvm.tirx.build"], "codegen_build", capture),
        ):
            tvm.compile(mod, tvm_miopen_fix.target(arch, layout=operator.layout))
    except _CapturedError:
        return record
    finally:
        tvm.register_global_func("tvm_callback_rocm_link", link, override=True)
    raise RuntimeError("The workload has no kernel.")


def _module(operator, shapes, dtype):
    inputs = [relax.Var(f"x{i}", relax.TensorType(shape, dtype)) for i, shape in enumerate(shapes)]
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            output = builder.emit_output(operator.relax(relax.op, *inputs))
        builder.emit_func_output(output)
    return builder.get()


def _launch(name, kernel):
    extents = {
        node.node.thread_tag: int(node.value)
        for node in tir.find(kernel.body)
        if tir.kind(node) == "AttrStmt" and node.attr_key == "thread_extent"
    }
    return {
        "kernel": name,
        "buffers": [parameter.name.removesuffix("_ptr") for parameter in kernel.params],
        "blocks": extents["blockIdx.x"],
        "threads": extents["threadIdx.x"],
    }
