"""The plot of `tvm-miopen bench`: each convolution's time and workspace."""

import importlib.util
from pathlib import Path

from ..deploy.benchmark import SIMULATOR_NOTICE, Benchmark
from ..errors import SetupError
from .terminal import counted, format_bytes

_FORMATS = (".png", ".svg", ".pdf")
_MOST_BARS = 30


def require_plot(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"{path} must end in one of {', '.join(_FORMATS)}.")
    if importlib.util.find_spec("matplotlib") is None:
        raise SetupError("--plot needs Matplotlib: pip install 'tvm-miopen-fix[plot]'")


def draw(result: Benchmark, path: Path) -> None:
    from matplotlib.figure import Figure

    layers = result.layers[:_MOST_BARS]
    rows = range(len(layers))
    figure = Figure(figsize=(14, 2.4 + 0.28 * len(layers)), layout="constrained")
    times, workspaces = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))

    for solver in dict.fromkeys(layer.solver for layer in layers):
        own = [row for row in rows if layers[row].solver == solver]
        bars = times.barh(own, [layers[row].total_ms for row in own], label=solver)
        calls = [counted(layers[row].calls, "call") for row in own]
        times.bar_label(bars, calls, padding=3, fontsize=8)
    times.set_yticks(rows, [layer.workload for layer in layers], fontsize=8)
    times.invert_yaxis()
    times.set_xlabel(f"{'Simulated time' if result.simulated else 'Time'} per inference (ms)")

    sizes = [layer.workspace_bytes for layer in layers]
    bars = workspaces.barh(rows, [size / 2**20 for size in sizes], color="0.6")
    workspaces.bar_label(bars, [format_bytes(s) if s else "" for s in sizes], padding=3, fontsize=8)
    workspaces.set_xlabel("Workspace (MiB)")

    for axes, room_for_labels in ((times, 0.12), (workspaces, 0.45)):
        axes.margins(x=room_for_labels, y=0.01)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
    if layers:
        figure.legend(loc="outside lower center", ncols=3, frameon=False, title="Solver")
    figure.suptitle(_title(result, len(layers)), parse_math=False)
    figure.savefig(path, dpi=120)


def _title(result: Benchmark, shown: int) -> str:
    lines = [
        f"{result.library} on {result.device}: first run {result.first_run_ms:.0f} ms, "
        f"steady {result.steady.median_ms:.3f} ms"
    ]
    if shown < len(result.layers):
        lines.append(f"The {shown} costliest of {len(result.layers)} workloads")
    if result.simulated:
        lines.append(SIMULATOR_NOTICE)
    return "\n".join(lines)
