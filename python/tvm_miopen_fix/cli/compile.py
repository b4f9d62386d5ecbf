"""`tvm-miopen compile`: an ONNX model to a library."""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence

from ..compiler.building import compile_onnx
from ..library.options import DEPTHWISE_KERNELS, KERNELS, LAYOUTS
from ..offload.report import Decision
from ..rocm import stand_in
from ..support.progress import watching
from . import options

SUMMARY = "compile an ONNX model to a library; needs no GPU"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=options.path, metavar="MODEL.onnx")
    parser.add_argument(
        "--arch",
        action="append",
        default=[],
        metavar="NAME",
        help="an architecture such as gfx1102, a card such as mi300x or 'RX 7600', or a generic "
        "target for a whole family, such as gfx11-generic (ROCm 6.3 or later); repeat it or use "
        "commas for one library that runs on several (default: the GPU present)",
    )
    parser.add_argument("-o", "--output", type=options.path, required=True, metavar="MODEL.so")
    options.add_shape(parser, "fix an input's shape, as in x=1,3,224,224; once for each input")
    parser.add_argument(
        "--fp16", action="store_true", help="compute in float16; inputs and outputs stay float32"
    )
    parser.add_argument(
        "--keep-fp32",
        action="append",
        default=[],
        metavar="PATTERN",
        help="with --fp16, leave these nodes in float32, as in 'head/*'; may be repeated",
    )
    parser.add_argument(
        "--layout",
        type=str.lower,
        choices=LAYOUTS,
        default="auto",
        help="the layout that convolutions run in (default: auto, the faster one on the GPU)",
    )
    parser.add_argument(
        "--depthwise",
        type=str.lower,
        choices=DEPTHWISE_KERNELS,
        default="own",
        help="whose kernels run depthwise convolutions on Relax (default: own)",
    )
    parser.add_argument(
        "--kernels",
        type=str.lower,
        choices=KERNELS,
        default="auto",
        help="whose kernels run other convolutions and products on Relax: own needs only HIP, and "
        "auto (the default) takes the faster of ours and MIOpen's or rocBLAS's for each layer",
    )
    parser.set_defaults(handler=_compile)


def _compile(arguments: argparse.Namespace) -> int:
    from .terminal import Activity, format_bytes, print_signature

    with Activity() as activity, watching(activity.show):
        compiled = compile_onnx(
            arguments.model,
            arguments.output,
            arguments.arch or None,
            options.single_shapes(arguments.shape),
            arguments.fp16,
            arguments.layout,
            arguments.depthwise,
            keep_fp32=arguments.keep_fp32,
            kernels=arguments.kernels,
        )

    print_signature(compiled.manifest)
    print()
    _print_reports(compiled.decisions_by_architecture)
    size = format_bytes(arguments.output.stat().st_size)
    print(f"Wrote {arguments.output} for {', '.join(compiled.manifest.architectures)} ({size}).")
    if stand_in.active():
        print("It runs on the simulator only. For a GPU, compile outside `tvm-miopen sim`.")
    return 0


def _print_reports(decisions: Mapping[str | None, Sequence[Decision]]) -> None:
    """Prints one report for all architectures that have the same decisions."""
    groups: dict[tuple[Decision, ...], list[str]] = {}
    for architecture, each in decisions.items():
        groups.setdefault(tuple(each), []).append(str(architecture))
    for each, architectures in groups.items():
        if len(groups) > 1:
            print(f"On {', '.join(architectures)}:")
        _print_report(each)
        if len(groups) > 1:
            print()


def _print_report(decisions: Sequence[Decision]) -> None:
    from .terminal import counted, print_table

    if decisions:
        has_tilings = any(decision.tilings for decision in decisions)
        print_table(
            ("Count", "Operator", "Runs on", "Workload", "Our tilings" * has_tilings),
            [
                (count, d.operator, d.place, d.description, ", ".join(d.tilings))
                for d, count in Counter(decisions).items()
            ],
            numbers=1,
        )
        print()
    for decision in dict.fromkeys(d for d in decisions if d.reason):
        heading = f"Slow ({decision.place})" if decision.slow_schedule else "Left to TVM"
        print(f"{heading}: {decision.operator} {decision.description}: {decision.reason}.")
    convolutions = [d for d in decisions if d.is_convolution]
    places = Counter(decision.place for decision in convolutions)
    if places["MIOpen"] or not (places["contest"] or places["own kernel"]):
        print(f"MIOpen runs {places['MIOpen']} of {counted(len(convolutions), 'convolution')}.")
    if places["own kernel"]:
        print(f"Our own kernels run {counted(places['own kernel'], 'convolution')}.")
    places = Counter(decision.place for decision in decisions if decision.operator == "matmul")
    for place, subject in (("rocBLAS", "rocBLAS runs"), ("own kernel", "Our own kernels run")):
        if places[place]:
            print(f"{subject} {counted(places[place], 'matrix product')}.")
    if attention := sum(decision.operator == "attention" for decision in decisions):
        print(f"Our own kernels run {counted(attention, 'attention layer')}.")
    if contests := sum(d.place == "contest" and d.operator != "attention" for d in decisions):
        print(
            f"Our kernels compete with MIOpen or rocBLAS for {counted(contests, 'layer')}. The "
            "first run times them, and `tvm-miopen bench` shows the winners."
        )
