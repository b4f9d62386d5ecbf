"""Writes the kernels of the operator and kernel suites, a file for each case.

`compare_kernels.py` runs this under the simulator, with one commit's package and suites on the
path. So it uses only the package's public names.
"""

import argparse
import ast
import functools
import gc
import importlib.util
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import tvm

import tvm_miopen_fix

ON_RELAY = importlib.util.find_spec("tvm.relay") is not None


class _StopCompilingError(Exception):
    """Ends a compile before LLVM, which would take most of the time."""


def _cases(arch: str, library: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields each case's name, and a function that compiles it."""
    import onnx

    from operators.running import model_of
    from operators.table import CASES, Net
    from operators.test_operators import variants_of

    def compile_operator(case: Any, variant: Any) -> None:
        net = Net(case, variant)
        model = model_of([net], case.opset)
        inferred = onnx.shape_inference.infer_shapes(model).graph.output
        for value, found in zip(model.graph.output, inferred, strict=True):
            value.type.tensor_type.elem_type = found.type.tensor_type.elem_type or net.type
        tvm_miopen_fix.compile_onnx(model, library, arch)

    for case in CASES:
        for variant in variants_of(case):
            name = f"operators.{case.name}-{variant}"
            yield name, functools.partial(compile_operator, case, variant)
    if not ON_RELAY:
        from support import kernel_cases

        for name, kernel_case in kernel_cases.CASES.items():
            yield f"kernels.{name}", functools.partial(kernel_case.compile, arch)


def _without_names(script: str) -> str:
    """Numbers a function's variables in the order of their use, and drops all other names."""
    function = ast.parse(script).body[-1]
    numbers: dict[str, str] = {}

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.Name) and node.id not in ("T", "range"):
            node.id = numbers.setdefault(node.id, f"v{len(numbers)}")
        elif isinstance(node, ast.arg):
            node.arg = numbers.setdefault(node.arg, f"v{len(numbers)}")
        for child in ast.iter_child_nodes(node):
            visit(child)

    for part in (*function.body, function.args):
        visit(part)
    function.name = "kernel"
    function.args.args.sort(key=lambda parameter: parameter.arg)  # TVM orders them by their names.
    return re.sub(r"(sblock\(|'global_symbol': )'\w*'", r"\1", ast.unparse(function))


def _functions(module: Any) -> list[str]:
    kernels = (each for each in module.functions.values() if type(each).__name__ == "PrimFunc")
    return sorted(f"{_without_names(kernel.script())}\n" for kernel in kernels)


def _kernels_of(compile_case: Callable[[], object]) -> list[str]:
    """Returns Relax's scheduled functions, with their launches, then what LLVM would get."""
    scheduled: list[str] = []
    lowered: list[str] = []

    def generate(module: Any, _target: Any) -> None:
        lowered.extend(_functions(module))
        raise _StopCompilingError

    @tvm.instrument.pass_instrument
    class AfterScheduling:
        def run_after_pass(self, module: Any, info: Any) -> None:
            if info.name == "ScheduleKernels":
                scheduled.extend(_functions(module))

    register = tvm.register_func if ON_RELAY else tvm.register_global_func
    register("target.build.rocm", generate, override=True)
    try:
        with tvm.transform.PassContext(instruments=[] if ON_RELAY else [AfterScheduling()]):
            compile_case()
    except Exception as error:  # TVM and the package wrap the error of `generate` in their own.
        if not lowered:
            return [f"Not compiled: {error}\n"]
    return scheduled + sorted(lowered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch")
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    gc.disable()  # The order of an index's terms depends on when unused ones are collected.
    Future.cancel = lambda _: False  # The first group's error must not cancel the others.
    with tempfile.TemporaryDirectory() as scratch:
        for name, compile_case in _cases(arguments.arch, Path(scratch, "model.so")):
            file = arguments.folder / f"{name}.txt"
            if re.search(arguments.pattern, name) and not file.exists():
                file.write_text("\n".join(_kernels_of(compile_case)))
                gc.collect()


if __name__ == "__main__":
    main()
