"""How compile time grows with the layers, and how much memory the weights cost.

    python benchmarks/compile_scale.py [time|memory]

Each model is compiled for gfx1100 by `tvm-miopen compile` in a process of its own, with no GPU.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

MIB = 2**20


def network(blocks, channels):
    """A chain of convolution, batch norm and ReLU, with different weights in each block."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for block in range(blocks):
        names = [f"{role}{block}" for role in ("w", "scale", "shift", "mean", "variance")]
        shapes = [(channels, channels, 3, 3), *[(channels,)] * 4]
        for name, shape in zip(names, shapes, strict=True):
            weights.append(numpy_helper.from_array(random.random(shape, np.float32), name))
        nodes += [
            helper.make_node("Conv", [f"x{block}", names[0]], [f"c{block}"], pads=[1] * 4),
            helper.make_node("BatchNormalization", [f"c{block}", *names[1:]], [f"n{block}"]),
            helper.make_node("Relu", [f"n{block}"], [f"x{block + 1}"]),
        ]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels, 8, 8])]
        for name in ("x0", f"x{blocks}")
    ]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def compile_cost(blocks, channels):
    """CPU seconds, and the peak resident memory in MiB of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        # In another process, since a child's peak memory starts at its parent's.
        save = [sys.executable, __file__, "save", str(blocks), str(channels), model]
        subprocess.run(save, check=True)
        command = [sys.executable, "-m", "tvm_miopen_fix", "compile", model, "--arch", "gfx1100"]
        child = subprocess.Popen([*command, "-o", model.with_suffix(".so")], stdout=subprocess.PIPE)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit("The model did not compile.")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def report_time(start_up):
    seconds = {blocks: compile_cost(blocks, 8)[0] - start_up for blocks in (500, 2000)}
    for blocks, spent in seconds.items():
        print(f"{blocks} blocks: {spent:.1f} s more than one block")
    print(f"4 times the blocks take {seconds[2000] / seconds[500]:.1f} times as long.")


def report_memory(start_up):
    blocks, channels = 56, 512
    weights, peak = blocks * channels**2 * 9 * 4 / MIB, compile_cost(blocks, channels)[1]
    print(f"{weights:.0f} MiB of weights: a peak of {peak:.0f} MiB, {peak / weights:.1f} times")
    print(f"Less the {start_up:.0f} MiB of one block: {(peak - start_up) / weights:.1f} times")


if __name__ == "__main__":
    if sys.argv[1:2] == ["save"]:
        onnx.save(network(*map(int, sys.argv[2:4])), sys.argv[4])
    else:
        least_seconds, least_memory = compile_cost(1, 8)
        if "memory" not in sys.argv:
            report_time(least_seconds)
        if "time" not in sys.argv:
            report_memory(least_memory)
