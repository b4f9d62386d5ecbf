"""What requests that overlap on one GPU share: the count of random draws, and index flags."""

from concurrent.futures import ThreadPoolExecutor

import tvm

from support.onnx_models import parse_model, random_array
from support.processes import run_python
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.options import CompileOptions
from tvm_miopen_fix.serving.session import Session

RANDOM = parse_model("(float[8] x) => (float[8] y) { y = RandomUniformLike(x) }")


def test_overlapping_requests_draw_different_numbers(tmp_path):
    """The simulator never splits a kernel this small, so the GPU's code is read too."""
    name, sources = "ffi.Module.create.rocm", []
    create = tvm.get_global_func(name)

    def recording(*arguments):
        sources.append(str(arguments[-1]["hip"]))
        return create(*arguments)

    tvm.register_global_func(name, recording, override=True)
    try:
        build_library(RANDOM, tmp_path / "model.so")
    finally:
        tvm.register_global_func(name, create, override=True)
    assert "atomicrmw add" in "".join(sources)
    with Session(tmp_path / "model.so") as session, ThreadPoolExecutor(8) as pool:
        drawn = pool.map(lambda _: session.run({"x": random_array(8)})["y"].tobytes(), range(200))
        assert len(set(drawn)) == 200


def test_a_cpu_counts_its_draws_too(tmp_path):
    build_library(RANDOM, tmp_path / "model.so", CompileOptions(device="cpu"))
    with Session(tmp_path / "model.so") as session:
        assert len({session.run({"x": random_array(8)})["y"].tobytes() for _ in range(3)}) == 3


def test_a_new_index_flag_does_not_block_a_capture(tmp_path):
    steps = "\n".join(f"x{k + 1} = Gather(x{k}, i)" for k in range(8))
    model = parse_model(f"(float[4] x0, int64[4] i) => (float[4] x8) {{ {steps} }}")
    build_library(model, tmp_path / "model.so")
    run_python(
        """
        import itertools, sys, threading
        import numpy as np, tvm, tvm_miopen_fix

        def make_flags():
            flag_for = tvm.get_global_func("tvm_miopen_fix.index_fault_flag")
            indices = tvm.runtime.empty([1], "int64", tvm.rocm())
            for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                flag_for(indices, str(number))

        done = threading.Event()
        threading.Thread(target=make_flags).start()
        try:
            with tvm_miopen_fix.Session(sys.argv[1], replay=True) as session:
                for turn in range(300):
                    tvm_miopen_fix.configure(max_plans=100 + turn)  # Drops the graph.
                    for _ in range(2):
                        session.run({"x0": np.ones(4, "float32"), "i": np.arange(4)})
                assert session.status.replays > 0
        finally:
            done.set()
        """,
        tmp_path / "model.so",
        timeout=120,
    )
