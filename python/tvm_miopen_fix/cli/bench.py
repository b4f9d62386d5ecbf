"""`tvm-miopen bench`: first-run and steady latency, and the time of each convolution or kernel."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from . import options

if TYPE_CHECKING:
    from ..tools.benchmark import Benchmark

_JSON_VERSION = 1

SUMMARY = "measure a compiled model's latency, in all and for each layer"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_library(parser)
    options.add_plans(parser)
    options.add_shape(parser, "the shape to measure, where the model leaves it open")
    parser.add_argument(
        "--runs", type=options.count, default=20, metavar="N", help="steady runs (default: 20)"
    )
    parser.add_argument(
        "--profile",
        action="store_true",
        help="also time every kernel and layer, with its nodes, its bytes and its FLOP per second",
    )
    graphs = parser.add_mutually_exclusive_group()
    for option, replay, meaning in (
        ("--replay", True, "replay a HIP graph, also where a session would not by default"),
        ("--no-graph", False, "launch each kernel; do not replay a HIP graph"),
    ):
        graphs.add_argument(option, dest="replay", action="store_const", const=replay, help=meaning)
    parser.add_argument("--json", type=options.path, metavar="FILE", help="also write JSON")
    parser.add_argument(
        "--plot", type=options.path, metavar="FILE", help="also draw a .png, .svg or .pdf"
    )
    parser.set_defaults(handler=_bench)


def _bench(arguments: argparse.Namespace) -> int:
    from ..library.manifest import read_manifest
    from ..library.signature import complete_shapes
    from ..support.files import replacing, require_writable
    from ..tools.array_files import sample_inputs
    from ..tools.benchmark import first_run, steady_runs
    from ..tools.profiling.profile import profile_calls
    from .bench_plot import draw, require_plot
    from .execution import following_convolutions, open_model
    from .terminal import Activity, counted

    specs = read_manifest(arguments.library).inputs
    shapes = complete_shapes(specs, options.single_shapes(arguments.shape))
    if arguments.json:
        require_writable(arguments.json, sparing=(arguments.library, arguments.plans))
    if arguments.plot:
        require_plot(arguments.plot)
        require_writable(arguments.plot, sparing=(arguments.plans, arguments.json))
    with Activity() as activity:
        model = open_model(arguments, activity, arguments.replay)
        inputs = sample_inputs(specs, shapes)
        with following_convolutions(model, activity, "First run"):
            first = first_run(model, inputs)
        activity.show(f"Timing {counted(arguments.runs, 'run')}")
        result = steady_runs(model, inputs, first, arguments.runs)
        if arguments.profile:
            activity.show("Timing each kernel")
            result = result.with_profile(profile_calls(model, shapes, arguments.runs))
    _print(result)
    if arguments.json:
        with replacing(arguments.json) as draft:
            draft.write_text(json.dumps({"version": _JSON_VERSION, **asdict(result)}, indent=2))
    if arguments.plot:
        with replacing(arguments.plot) as draft:
            draw(result, draft)
    return 0


def _print(result: "Benchmark") -> None:
    from ..library.signature import format_shapes
    from ..tools.benchmark import SIMULATOR_NOTICE
    from .terminal import counted, format_bytes

    if result.contests:
        _print_contests(result)
    if result.contests and result.layers:
        print()
    if result.layers or not result.contests:
        _print_solvers(result)
    if result.profile:
        print()
        _print_profile(result)
    steady = result.steady
    print(f"\n{result.library} on {result.device}, {format_shapes(result.inputs)}")
    print(f"First run  {result.first_run_ms:.1f} ms, with {counted(result.finds, 'Find')}")
    print(
        f"Steady     {steady.median_ms:.3f} ms, the median of {counted(steady.runs, 'run')} "
        f"({steady.min_ms:.3f} to {steady.max_ms:.3f})"
    )
    print(f"Mode       {': '.join(filter(None, (result.mode, result.mode_reason)))}")
    if result.launches is not None:
        print(f"Launches   {result.launches}")
    print(f"Workspace  {format_bytes(result.workspace_bytes)}")
    if result.simulated:
        print(SIMULATOR_NOTICE)


def _print_contests(result: "Benchmark") -> None:
    from .terminal import print_table

    rows = []
    for contest in result.contests:
        times = {
            x.name: "-" if x.time_ms is None else f"{x.time_ms:.3f}" for x in contest.candidates
        }
        best = times.pop(contest.winner)
        others = ", ".join(f"{name} {time}" for name, time in times.items())
        rows.append((contest.calls, best, contest.winner, others, contest.name))
    print_table(("Calls", "ms each", "Winner", "Others (ms)", "Layer"), rows, numbers=2)


def _print_solvers(result: "Benchmark") -> None:
    from .terminal import format_bytes, print_table

    print_table(
        ("Calls", "ms each", "Workspace", "Solver", "Workload"),
        [
            (x.calls, f"{x.time_ms:.3f}", format_bytes(x.workspace_bytes), x.solver, x.workload)
            for x in result.layers
        ],
        numbers=3,
    )


def _print_profile(result: "Benchmark") -> None:
    from ..tools.profiling.calls import in_billions
    from .terminal import format_bytes, print_table

    total = sum(call.total_ms for call in result.profile)
    print_table(
        ("Share", "Calls", "ms each", "Bytes", "GB/s", "GFLOP/s", "Kind", "Name", "Tensors"),
        [
            (
                f"{call.total_ms / total:.1%}",
                call.calls,
                f"{call.time_ms:.4f}",
                format_bytes(call.bytes),
                in_billions(call.bytes_per_second),
                in_billions(call.flop_per_second),
                call.kind,
                call.title or call.short_name,
                call.tensors,
            )
            for call in result.profile
        ],
        numbers=6,
    )
