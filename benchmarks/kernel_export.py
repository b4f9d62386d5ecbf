"""Compiles a workload as `tvm.compile` does, and gives its kernels in a form that needs no TVM."""

import base64
import sys
from contextlib import ExitStack
from operator import add, and_, floordiv, mod, mul, rshift, sub
from unittest import mock

import stand_in
import tvm
from tvm import relax

from tvm_miopen_fix.relax.amdgpu import codegen
from tvm_miopen_fix.relax.amdgpu.parallel import NEEDLESS_PASSES
from tvm_miopen_fix.relax.graph import equal_kernels
from tvm_miopen_fix.relax.kernels import builders
from tvm_miopen_fix.tvm_compat import tir

OPERATIONS = {"Add": add, "Sub": sub, "Mul": mul, "Div": floordiv, "Mod": mod, "Cast": int}
OPERATIONS |= {"Min": min, "Max": max, "RShift": rshift, "BitwiseAnd": and_}


class _CapturedError(Exception):
    """Ends the build, once the kernels are known."""


def export(mod, target, as_cuda, sizes=None):
    """The code, the launches in order, and the bytes of each temporary buffer.

    `sizes` has the values of the symbolic sizes, by name.
    """
    record, sizes = {}, dict(sizes or {})
    build = tvm.tirx.build.__wrapped__  # TVM's own, which makes one module of all kernels.
    generator = "target.build.cuda" if as_cuda else "target.build.rocm"

    def build_kernels(mod, target=None, **_):
        functions = (f for f in mod.functions.values() if not f.attrs.get("tirx.is_host_func"))
        allocations = (n for f in functions for n in tir.find(f.body, tvm.tirx.AllocBuffer))
        record["temporaries"] = {
            buffer.name: int(buffer.shape[0]) * builders.bytes_of(str(buffer.dtype))
            for buffer in (allocation.buffer for allocation in allocations)
            if buffer.scope() == "global"
        }
        return build(*stand_in.for_cuda(mod)) if as_cuda else build(mod, target)

    def capture(mod, target):
        names = sorted((name.name_hint for name in mod.functions), key=lambda n: (len(n), n))
        record["launches"] = [_launch(name, mod[name], sizes) for name in names]
        built = tvm.get_global_func(generator)(mod, target)
        if as_cuda:
            record["source"] = stand_in.PRELUDE + built.inspect_source()
        raise _CapturedError

    find_sizes = equal_kernels._quotient_sizes

    def note_sizes(function):
        found = find_sizes(function)
        sizes.update({f"size{k}": _number(size, sizes) for k, size in enumerate(found)})
        return found

    link = codegen._link

    def keep_code_object(*arguments):
        code = link(*arguments)
        record["code_object"] = base64.b64encode(code).decode()
        return code

    try:
        with ExitStack() as stack:
            stack.enter_context(mock.patch.object(codegen, "_link", keep_code_object))
            stack.enter_context(mock.patch.object(equal_kernels, "_quotient_sizes", note_sizes))
            stack.enter_context(mock.patch.object(tvm.tirx, "build", build_kernels))
            builder = sys.modules["tvm.tirx.build"]
            stack.enter_context(mock.patch.object(builder, "codegen_build", capture))
            # Or a kernel's parameters would include terms that the host computes.
            stack.enter_context(
                tvm.transform.PassContext(
                    config={"tirx.disable_cse_tir": True}, disabled_pass=NEEDLESS_PASSES
                )
            )
            if as_cuda:
                stack.enter_context(stand_in.gpu_family())
            tvm.compile(mod, target)
    except _CapturedError:
        return record
    raise RuntimeError("The workload has no kernel.")


def module(body, shapes, dtype):
    """`body` gets `tvm.relax.op` and the inputs, which are named x0, x1 and so on."""
    inputs = [relax.Var(f"x{i}", relax.TensorType(shape, dtype)) for i, shape in enumerate(shapes)]
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            output = builder.emit_output(body(relax.op, *inputs))
        builder.emit_func_output(output)
    return builder.get()


def _number(node, sizes):
    if tir.kind(node) in ("Var", "IntImm"):
        return sizes[node.name] if tir.kind(node) == "Var" else int(node)
    name, operands = tir.operation(node)
    return OPERATIONS[name.removeprefix("Floor")](*(_number(each, sizes) for each in operands))


def _launch(name, kernel, sizes):
    extents = {
        node.node.thread_tag: node.value
        for node in tir.find(kernel.body, tvm.tirx.AttrStmt)
        if node.attr_key == "thread_extent"
    }
    names = (parameter.name.removesuffix("_ptr") for parameter in kernel.params)
    return {
        "kernel": name,
        "arguments": [sizes.get(name, name) for name in names],
        "blocks": _number(extents["blockIdx.x"], sizes),
        "threads": _number(extents["threadIdx.x"], sizes),
    }
