"""The plot and the progress bar."""

import io
import re
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from tvm_miopen_fix.cli.bench_plot import draw
from tvm_miopen_fix.cli.terminal import Activity
from tvm_miopen_fix.tools.benchmark import SIMULATOR_NOTICE, Benchmark, Latency, Layer
from tvm_miopen_fix.tools.profiling.calls import measured


def plotted_text(path, layer_count, simulated, profile=()):
    layers = [Layer(f"conv {n}", "Winograd", "Winograd", 1, 2048, 3) for n in range(layer_count)]
    steady = Latency(1, 2, 2, 2)
    result = Benchmark("$a_$.so", "GPU", simulated, {}, 9.0, 0, steady, 0, layers, list(profile))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(result, path)
    return {text.strip() for text in ElementTree.parse(path).getroot().itertext()}


@pytest.mark.parametrize("simulated", [False, True])
def test_the_plot_says_what_it_shows(tmp_path, simulated):
    text = plotted_text(tmp_path / "plot.svg", 31, simulated)
    assert {"conv 29", "3 calls", "2.0 KiB", "The 30 costliest of 31 workloads"} <= text
    assert "conv 30" not in text
    assert (SIMULATOR_NOTICE in text) == simulated


def test_the_plot_of_a_model_without_convolutions(tmp_path):
    text = plotted_text(tmp_path / "plot.svg", 0, False)
    assert "$a_$.so on GPU: first run 9 ms, steady 2.000 ms" in text


def test_the_plot_of_a_profile(tmp_path):
    tensors = [("float16", (8, 1000)), ("float16", (1000, 8)), ("float32", (8, 8))]
    profile = [
        measured("kernel", "fused_add_relu", tensors[:2], 2, 1e-7),
        measured("matrix product", "tvm_miopen_fix.matmul", tensors, 1, 1e-5),
    ]
    text = plotted_text(tmp_path / "plot.svg", 1, False, profile)
    assert {"add_relu float16[1000, 8]", "float16[8, 1000] * float16[1000, 8]"} <= text
    assert {"320", "3.23", "Memory traffic (GB/s)", "matrix product"} <= text


def test_the_plot_names_nodes_as_plain_text(tmp_path):
    nodes = [[("MatMul", "$a_$"), ("Add", "b"), ("Erf", "c"), ("Add", "d")]]
    call = measured("matrix product", "layer", [("float16", (8, 8))], 1, 1e-6, nodes, 1, 4000)
    text = plotted_text(tmp_path / "plot.svg", 0, False, [call])
    assert {"MatMul '$a_$' + Add + Erf", "1 call, 4 GFLOP/s"} <= text


def test_a_terminal_gets_a_bar_and_names_are_not_markup(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with Activity() as activity:
        activity.show("Tuning [/x]", 3, 20)
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", sys.stderr.getvalue())
    assert re.search(r"Tuning \[/x\] \S{5,}.* 3/20", shown)


def test_a_line_of_progress_is_written_whole(monkeypatch):
    writes = []
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr(sys.stderr, "write", writes.append)
    Activity().show("Running", 3, 26)
    assert writes == ["Running: 3/26\n"]


def test_a_log_gets_the_first_and_the_last_count_but_not_each(capsys):
    activity = Activity()
    activity.show("Compiling kernels")
    for done in range(81):
        activity.show("Compiling kernels", done, 80)
    first, second, *between, last = capsys.readouterr().err.splitlines()
    assert (first, second) == ("Compiling kernels...", "Compiling kernels: 0/80")
    assert last == "Compiling kernels: 80/80" and len(between) < 40
