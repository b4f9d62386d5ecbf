"""Builds generated kernels on all cores, since TVM's lowering and LLVM take most of a compilation.

The generator is Python and has one thread. Inside `building_ahead`, the other cores build what it
has finished while it goes on.
"""

import contextvars
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager

import tvm

from ...support import progress
from ...support.threads import ThreadPool
from ...tvm_compat.types import Expr, IRModule, PrimFunc, Target, TvmObject

# An attribute of a function that calls no other, and whose buffers are as small as they can be.
STANDS_ALONE = "tvm_miopen_fix.stands_alone"
# These are slow, and change nothing in such a function that later passes would not.
NEEDLESS_PASSES = (
    *("s_tir.AnnotateIrregularLoop", "s_tir.CompactBufferAllocation", "s_tir.HoistIfThenElse"),
    *("s_tir.InferFragment", "s_tir.InjectDoubleBuffer", "s_tir.InjectPermutedLayout"),
    *("s_tir.InjectSoftwarePipeline", "s_tir.InjectVirtualThread", "s_tir.LiftThreadBinding"),
    *("s_tir.LoopPartition", "s_tir.LowerAutoCopy", "s_tir.LowerCrossThreadReduction"),
    *("s_tir.LowerMatchBuffer", "s_tir.LowerThreadAllreduce", "s_tir.LowerVtcmAlloc"),
    *("s_tir.ManifestSharedMemoryLocalStage", "s_tir.PlanAndUpdateBufferAllocationLocation"),
    *("s_tir.RenormalizeSplitPattern", "s_tir.StmtSimplify", "s_tir.TransformMmaBufferLayout"),
    *("tirx.FP8ComputeLegalize", "tirx.FP8StorageLegalize", "tirx.LowerWarpMemory"),
    *("tirx.RemoveNoOp", "tirx.VectorizeLoop"),
)
# Each group becomes a code object. The groups do not depend on the machine, so nor does a library.
_GROUP = 8

_stock_build: Callable[..., TvmObject] = tvm.tirx.build
_Group = Mapping[str, PrimFunc]  # By the names under which they are exported.


class _Builders:
    """Threads that build groups of functions for one target."""

    def __init__(self, target: Target, attributes: object = None, **options: object) -> None:
        # The host only checks arguments, and optimising that would take longer than the rest.
        host = target.host or tvm.target.Target("llvm")
        is_llvm = host.kind.name == "llvm"
        self._target = target.with_host({**host.export(), "opt-level": 0}) if is_llvm else target
        self._attributes, self._options = attributes, options
        self._context = tvm.transform.PassContext.current()
        self._waiting: dict[str, PrimFunc] = {}
        self._started: list[tuple[_Group, Future[TvmObject]]] = []
        self._pool = ThreadPool()

    def add(self, name: str, function: PrimFunc) -> None:
        self._waiting[name] = function
        if len(self._waiting) == _GROUP:
            self._start()

    def complete(self, functions: _Group) -> None:
        """Goes on with exactly these functions. Passes may have changed or dropped earlier ones."""

        def is_current(group: _Group) -> bool:
            return all(n in functions and functions[n].body.same_as(group[n].body) for n in group)

        self._started = [each for each in self._started if is_current(each[0])]
        self._waiting = {}
        started = {name for group, _ in self._started for name in group}
        for name, function in functions.items():
            if name not in started:
                self.add(name, function)
        if self._waiting:
            self._start()

    def results(self) -> Iterator[TvmObject]:
        done, total = 0, sum(len(group) for group, _ in self._started)
        for group, built in self._started:
            progress.report("Building kernels", done, total)
            yield built.result()
            done += len(group)
        progress.report("Building kernels", done, total)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _start(self) -> None:
        group, self._waiting = self._waiting, {}
        built = self._pool.submit(contextvars.copy_context().run, self._build, group)
        self._started.append((group, built))

    def _build(self, group: _Group) -> TvmObject:
        context = self._context
        disabled = [*context.disabled_pass, *NEEDLESS_PASSES]
        kept = {"required_pass": list(context.required_pass), "config": dict(context.config)}
        exported = {name: each.with_attr("global_symbol", name) for name, each in group.items()}
        with tvm.transform.PassContext(context.opt_level, disabled_pass=disabled, **kept):
            mod = tvm.IRModule(exported, attrs=self._attributes)
            return _stock_build(mod, self._target, **self._options)


_ahead: contextvars.ContextVar[_Builders | None] = contextvars.ContextVar("ahead", default=None)


@contextmanager
def building_ahead(target: Target) -> Iterator[None]:
    """Speeds up the one `tvm.compile` for this target that the block has."""
    builders = _Builders(target)
    token = _ahead.set(builders)
    try:
        yield
    finally:
        _ahead.reset(token)
        builders.close()


def start_building(name: Expr, function: PrimFunc) -> None:
    """Takes a function that has just got its kernels, under its global variable."""
    if (builders := _ahead.get()) and STANDS_ALONE in function.attrs:
        builders.add(_symbol(name, function), function)


def build_in_groups(mod: IRModule, target: Target, **options: object) -> TvmObject:
    """Does the work of `tirx.build`. The module that it returns imports those of the groups."""
    functions = dict(mod.functions_items()) if isinstance(mod, tvm.IRModule) else {}
    alone = {name: each for name, each in functions.items() if STANDS_ALONE in each.attrs}
    if not alone:
        return _stock_build(mod, target, **options)
    rest = tvm.IRModule({n: f for n, f in functions.items() if n not in alone}, attrs=mod.attrs)
    builders = _ahead.get() or _Builders(target, mod.attrs, **options)
    try:
        builders.complete({_symbol(name, each): each for name, each in alone.items()})
        built = [_stock_build(rest, target, **options)] if rest.functions else []
        first, *others = built + list(builders.results())
    finally:
        builders.close()
    for other in others:
        first.import_module(other)
    return first


def _symbol(name: Expr, function: PrimFunc) -> str:
    return str(function.attrs.get("global_symbol", name.name_hint))
