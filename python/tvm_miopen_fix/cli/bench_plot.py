"""The plot of `tvm-miopen bench`: each convolution's time and workspace, or the profile."""

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

from ..errors import SetupError
from ..library.calls import KERNEL
from ..tools.benchmark import SIMULATOR_NOTICE, Benchmark
from ..tools.profiling.calls import Call, in_billions
from .terminal import counted, format_bytes

_FORMATS = (".png", ".svg", ".pdf")
_MOST_BARS = 30


class _Bar(NamedTuple):
    label: str
    group: str  # Bars of a group have one colour.
    calls: int
    total_ms: float
    beside: float  # The length of the bar in the second panel.
    beside_text: str
    remark: str = ""  # It follows the number of calls.


def require_plot(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"{path} must end in one of {', '.join(_FORMATS)}.")
    if importlib.util.find_spec("matplotlib") is None:
        raise SetupError("--plot needs Matplotlib: pip install 'tvm-miopen-fix[plot]'")


def draw(result: Benchmark, path: Path) -> None:
    from matplotlib.figure import Figure

    every = _bars(result)
    shown = every[:_MOST_BARS]
    rows = range(len(shown))
    figure = Figure(figsize=(14, 2.4 + 0.28 * len(shown)), layout="constrained")
    times, beside = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))

    for group in dict.fromkeys(bar.group for bar in shown):
        own = [row for row in rows if shown[row].group == group]
        bars = times.barh(own, [shown[row].total_ms for row in own], label=group)
        calls = [counted(shown[row].calls, "call") + shown[row].remark for row in own]
        times.bar_label(bars, calls, padding=3, fontsize=8)
    times.set_yticks(rows, [bar.label for bar in shown], fontsize=8, parse_math=False)
    times.invert_yaxis()
    times.set_xlabel(f"{'Simulated time' if result.simulated else 'Time'} per inference (ms)")

    bars = beside.barh(rows, [bar.beside for bar in shown], color="0.6")
    beside.bar_label(bars, [bar.beside_text for bar in shown], padding=3, fontsize=8)
    beside.set_xlabel("Memory traffic (GB/s)" if result.profile else "Workspace (MiB)")

    for axes, room_for_labels in ((times, 0.3 if result.profile else 0.12), (beside, 0.45)):
        axes.margins(x=room_for_labels, y=0.01)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
    if shown:
        title = None if result.profile else "Solver"
        figure.legend(
            loc="outside lower center", ncols=4 if result.profile else 3, frameon=False, title=title
        )
    figure.suptitle(_title(result, len(shown), len(every)), parse_math=False)
    figure.savefig(path, dpi=120)


def _bars(result: Benchmark) -> list[_Bar]:
    if result.profile:
        return [
            _Bar(
                call.title or _short_label(call),
                call.kind,
                call.calls,
                call.total_ms,
                call.bytes_per_second / 1e9,
                in_billions(call.bytes_per_second),
                f", {in_billions(call.flop_per_second)} GFLOP/s" if call.flop else "",
            )
            for call in result.profile
        ]
    ours = [
        _Bar(contest.name, "Own kernel", contest.calls, contest.total_ms, 0, "")
        for contest in result.contests
        if contest.is_ours
    ]
    on_miopen = [
        _Bar(
            layer.workload,
            layer.solver,
            layer.calls,
            layer.total_ms,
            layer.workspace_bytes / 2**20,
            format_bytes(layer.workspace_bytes) if layer.workspace_bytes else "",
        )
        for layer in result.layers
    ]
    return sorted(ours + on_miopen, key=lambda bar: -bar.total_ms)


def _short_label(call: Call) -> str:
    """The first two tensors tell a library's calls apart, and the last one a kernel's."""
    tensors = re.findall(r"\w+\[.*?\]", call.tensors)
    if call.kind != KERNEL:
        return " * ".join(tensors[:2])
    return f"{call.short_name.removeprefix('fused_')} {tensors[-1]}"


def _title(result: Benchmark, shown: int, total: int) -> str:
    lines = [
        f"{result.library} on {result.device}: first run {result.first_run_ms:.0f} ms, "
        f"steady {result.steady.median_ms:.3f} ms"
    ]
    if result.launches is not None:
        lines[0] += f", {result.launches} {'launch' if result.launches == 1 else 'launches'}"
    if shown < total:
        lines.append(f"The {shown} costliest of {total} workloads")
    if result.simulated:
        lines.append(SIMULATOR_NOTICE)
    return "\n".join(lines)
