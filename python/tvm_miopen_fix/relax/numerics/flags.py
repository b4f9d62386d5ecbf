"""Gives each kernel the flags of its checks, as operands in front of its own."""

from collections import Counter
from dataclasses import replace

from tvm import relax, tirx

from ...offload import checks
from ...offload.checks import Kind, OverflowText
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, IRModule, Pass, PrimExpr, PrimFunc
from ..rewriting import Rewriter, named, rewrite

_FLAGS = "tvm_miopen_fix.flags"  # An attribute of a kernel: how many flags it takes.


def pass_flags(kind: Kind) -> Pass:
    """A pass that takes the texts out of the kernels, so that equal layers share one again."""
    name = "PassIndexFlags" if kind is checks.INDEX else "PassOverflowFlags"
    return named(name, lambda mod: _FlagPasser(mod, kind).run())


def flag_count(function: PrimFunc) -> int:
    return int(function.attrs.get(_FLAGS, 0))


def with_numbered_checks(function: PrimFunc) -> PrimFunc:
    """Returns a function that the kernel generator can read, also before it has its flags."""

    def numbered(check: PrimExpr) -> PrimExpr:
        return check if isinstance(checks.flag_of(check), int) else checks.with_flag(check, 0)

    return function.with_body(checks.rewrite_checks(function.body, numbered))


def raising_flags(function: PrimFunc) -> PrimFunc:
    """Returns a scheduled function whose checks raise its flags."""
    if not (flags := [tir.parameter_buffer(function, k) for k in range(flag_count(function))]):
        return function
    body = checks.lower_checks(function.body, lambda check: flags[int(checks.flag_of(check))])
    return function.with_body(body)


class _FlagPasser:
    def __init__(self, mod: IRModule, kind: Kind) -> None:
        self._mod, self._kind = mod, kind
        self._texts = {
            name: texts
            for name, function in mod.functions_items()
            if isinstance(function, tirx.PrimFunc) and (texts := self._texts_in(function))
        }
        self._uses = Counter[str]()

    def run(self) -> IRModule:
        if not self._texts:
            return self._mod
        mod = rewrite(self._mod, self._with_flags)
        for name in self._texts:  # A kernel that is exported keeps its signature.
            mod[name] = mod[name].with_body(checks.without_checks(mod[name].body))
        return relax.transform.DeadCodeElimination()(mod)

    def _texts_in(self, function: PrimFunc) -> list[str]:
        found = (c for c in checks.checks_in(function.body) if checks.kind_of(c) is self._kind)
        return list(dict.fromkeys(str(checks.flag_of(check)) for check in found))

    def _with_flags(self, call: Expr, rewriter: Rewriter) -> Expr | None:
        if ir.operator_name(call) != "call_tir" or call.args[0] not in self._texts:
            return None
        builder, texts = rewriter.builder_, self._texts[call.args[0]]
        operands = [rewriter.current(operand) for operand in call.args[1].fields]
        on_device = next(operand for operand in operands if ir.tensor_info(operand))
        flag = ir.TensorInfo((checks.FLAG_WORDS,), "int64", ir.known_info(on_device).vdevice)
        flags = [
            builder.emit(ir.call_pure_packed(self._kind.flag_function, (on_device, text), flag))
            for text in map(self._distinct, texts)
        ]
        kernel = builder.add_func(self._taking_flags(call.args[0]), call.args[0].name_hint)
        arguments = [kernel, relax.Tuple([*flags, *operands]), *call.args[2:]]
        return relax.Call(call.op, arguments, call.attrs, [ir.type_of(call)])

    def _taking_flags(self, name: Expr) -> PrimFunc:
        function, texts = self._mod[name], self._texts[name]

        def numbered(check: PrimExpr) -> PrimExpr:
            return checks.with_flag(check, texts.index(str(checks.flag_of(check))))

        shape = [tir.int64(checks.FLAG_WORDS)]
        flags = [tirx.decl_buffer(shape, "int64", "flag", layout=None) for _ in texts]
        function = function.with_body(checks.rewrite_checks(function.body, numbered))
        function = tir.with_parameters(function, [*flags, *tir.parameters(function)])
        function = function.without_attr("global_symbol")
        with_flags: PrimFunc = function.with_attr({_FLAGS: len(texts), **ir.NOT_FUSED})
        return with_flags

    def _distinct(self, text: str) -> str:
        """In an unrolled loop, one step's overflow must not pass for the next step's input."""
        if self._kind is not checks.OVERFLOW:
            return text
        parts = OverflowText.parse(text)
        self._uses[parts.name] += 1
        name, *sources = (f"{name}.{self._uses[name]}" for name in (parts.name, *parts.sources))
        return str(replace(parts, name=name, sources=sources))
