"""Layers that call `tvm_miopen_fix.layer` with hand-written kernels, which can be wrong."""

import json
from dataclasses import dataclass

import numpy as np
import tvm
from tvm import relax, tirx
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder import tirx as script

import tvm_miopen_fix
from tvm_miopen_fix.library.checksum import append_checksum
from tvm_miopen_fix.library.manifest import Manifest, write_object
from tvm_miopen_fix.library.signature import TensorSpec
from tvm_miopen_fix.offload import kernel_language as language
from tvm_miopen_fix.relax.kernels.launches import MARK
from tvm_miopen_fix.tvm_compat.ir import TensorInfo
from tvm_miopen_fix.tvm_compat.tir import int64

TILINGS = ["first", "second", "third"]
NAME = 'a "layer"\n\\ é'


@dataclass(frozen=True)
class HandLayer:
    """x[batch, channels, length] with weights[filters, channels, 1], or weights @ x, and a bias.

    The first filter's sums are left out, as with uneven padding, so the origin is negative. The
    first tiling raises the first word of the flag, and the epilogue the second.
    """

    operator: str = "conv"
    channels: int = 4
    filters: int = 5
    dtype: str = "float32"
    step: bool = False  # Whether the result is an integer, 1 where it would be positive.
    fault: str = ""  # Of the first tiling: "value", "unwritten" or "beyond".
    spare_rows: int = 0  # At the end of the result, as if they were another layer's.

    @property
    def result_dtype(self):
        return "int32" if self.step else self.dtype

    @property
    def rows(self):
        return self.filters - 1 + self.spare_rows

    def description(self):
        is_conv = self.operator == "conv"
        fields = {
            "key": repr(self),
            "name": NAME,
            "operator": self.operator,
            "integers": [0, 0, 1, 1, 0, 1, 0] if is_conv else [0, 0],
            "operands": [1, 2] if is_conv else [2, 1],
            "flags": 1,
            "sums": self.dtype,
            "epilogue": True,
            "results": [{"argument": 4, "origin": [0, -1, 0]}],
            "tilings": TILINGS,
            "from a later release": 1,
        }
        return json.dumps(fields)

    def parameters(self):
        generator = np.random.default_rng(0)
        weights = generator.integers(-2, 3, (self.filters, self.channels)).astype(self.dtype)
        return weights, generator.integers(-2, 3, self.filters).astype(self.dtype)

    def input(self, length, batch=2):
        shape = (batch, self.channels, length)
        return np.random.default_rng(length).integers(-3, 4, shape).astype(self.dtype)

    def expected(self, x):
        weights, bias = self.parameters()
        total = (weights @ x + bias[:, None])[:, 1:]
        return (total > 0 if self.step else np.maximum(total, 0)).astype(self.result_dtype)

    def export(self, library):
        manifest = Manifest(
            "relax",
            tvm.__version__,
            "rocm",
            str(tvm_miopen_fix.target().attrs["mcpu"]),
            convolutions=int(self.operator == "conv"),
            inputs=(TensorSpec("x", self.dtype, ("N", self.channels, "L")),),
            outputs=(TensorSpec("y", self.result_dtype, ("N", self.rows, "L")),),
            kernels="auto",
            contests=1,
        )
        write_object(manifest, source := library.with_suffix(".o"))
        built = tvm.compile(self._module(), tvm_miopen_fix.target())
        built.export_library(str(library), addons=[str(source)])
        append_checksum(library)
        return library

    def _module(self):
        batch, length = tirx.Var("N", "int64"), tirx.Var("L", "int64")
        x = relax.Var("x", TensorInfo((batch, self.channels, length), self.dtype).as_type())
        result = TensorInfo((batch, self.rows, length), self.result_dtype)
        weights, bias = self.parameters()
        builder = relax.BlockBuilder()
        for name in ("tiled_layer", "epilogue"):
            builder.add_func(self._function(name), name)
        with builder.function("main", [x]):
            arguments = [
                self.description(),
                *map(relax.ExternFunc, ("tiled_layer", "epilogue")),
                relax.const([0, 0], "int64"),
                x,
                relax.const(weights[..., None] if self.operator == "conv" else weights),
                relax.const(bias),
            ]
            call = relax.call_dps_packed("tvm_miopen_fix.layer", arguments, result.as_type())
            builder.emit_func_output(builder.emit(call))
        return builder.get()

    def _function(self, name):
        batch, length = tirx.Var("N", "int64"), tirx.Var("L", "int64")
        tap = (0,) if self.operator == "conv" else ()

        def array(name, shape, dtype=self.dtype):
            buffer = script.arg(name, script.Buffer(list(map(int64, shape)), dtype))
            return language.GlobalArray(buffer, shape, dtype)

        def finish(total, n, k, i):
            total = total + bias(k + 1).astype("float32")
            y[n, k, i] = total > 0 if self.step else tirx.max(total, 0)

        def tiling(is_first):
            fault = self.fault if is_first else ""
            shape = (batch, self.filters - 1, length - (fault == "unwritten"))
            with language.threads_over(shape) as (n, k, i):
                total = language.Cell(tirx.const(0, "float32"))
                with language.loop(self.channels - (fault == "value")) as c:
                    total.value += (w(k + 1, c, *tap) * x(n, c, i)).astype("float32")
                finish(total.value, n, k, i)
                if is_first:
                    flag[0] = 1
                if fault == "beyond":
                    y[n, self.rows - 1, i] = 0

        with IRBuilder() as writer, script.prim_func(s_tir=True):
            script.func_attr({MARK: True, "global_symbol": name, "tirx.noalias": True})
            if name == "epilogue":
                sums = array("sums", (batch, self.filters, length))
            else:
                choice = script.arg("choice", tirx.Var("choice", "int64"))
            flag = array("flag", (2,), "int64")
            x = array("x", (batch, self.channels, length))
            w = array("w", (self.filters, self.channels, *[1] * len(tap)))
            bias = array("bias", (self.filters,))
            y = array("y", (batch, self.rows, length), self.result_dtype)
            with script.sblock("root"):
                if name == "epilogue":
                    with language.threads_over((batch, self.filters - 1, length)) as (n, k, i):
                        flag[1] = 1
                        finish(sums(n, k + 1, i).astype("float32"), n, k, i)
                else:
                    for number in range(len(TILINGS)):
                        with language.when(choice == number):
                            tiling(number == 0)
        return writer.get()
