"""Random graphs, with NaN and infinity among their inputs, give ONNX Runtime's results.

RANDOM_GRAPHS=100:350 runs the graphs with these seeds, and RANDOM_GRAPHS=123:124 one of them alone.
"""

import os

import numpy as np
import onnx
import pytest

from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.tvm_compat.releases import RELAX, installed_generation

from .drawing import draw_graph
from .graph import as_model, feeds

SEEDS = range(*map(int, os.environ.get("RANDOM_GRAPHS", "0:30").split(":")))
GRAPHS_IN_A_MODEL = 5


@pytest.mark.parametrize("first", SEEDS[::GRAPHS_IN_A_MODEL])
@np.errstate(all="ignore")
def test_random_graphs(first, tmp_path):
    seeds = range(first, min(first + GRAPHS_IN_A_MODEL, SEEDS.stop))
    graphs = [draw_graph(seed, symbolic=installed_generation() is RELAX) for seed in seeds]
    for graph in graphs:  # Pytest shows them if the test fails.
        print(onnx.printer.to_text(as_model([graph]).graph))
    compile_onnx(as_model(graphs), tmp_path / "model.so")
    with Session(tmp_path / "model.so") as session:
        for run in (0, 1):
            results = session.run(feeds(graphs, run))
            for value in (value for graph in graphs for value in graph.outputs):
                value.check(run, results[value.name])
