"""A whole pretrained ResNet-50 in a session, with MIOpen's own log as the witness."""

import json

import numpy as np
import onnxruntime
import pytest

import networks
from support.processes import last_json, run_python
from tvm_miopen_fix.compiler.building import build_library

SIZE = 64
SUBJECTS = ("coffee", "coffee", "chelsea")

SERVE = """
    import json, sys, numpy as np, tvm_miopen_fix
    from tvm_miopen_fix import sim

    *earlier, last = np.load("images.npy")
    with tvm_miopen_fix.Session("model.so", replay=json.loads(sys.argv[1])) as session:
        for image in earlier:
            session.run({"x": image})
        before = sim.counters()
        print("BEGIN", file=sys.stderr, flush=True)
        (scores,) = session.run({"x": last}).values()
        print("END", file=sys.stderr, flush=True)
        moved = {name: count - before[name] for name, count in sim.counters().items()}
        print(json.dumps([scores.tolist(), session.mode, moved]))
"""


@pytest.mark.parametrize("rocm", ["7.2", "6.4"])
def test_a_warm_inference(rocm, tmp_path):
    model = networks.resnet50(SIZE)
    build_library(model, tmp_path / "model.so")
    images = np.stack([networks.photograph(subject, SIZE) for subject in SUBJECTS])
    np.save(tmp_path / "images.npy", images)

    logging = {"MIOPEN_ENABLE_LOGGING": "1"}
    child = run_python(
        SERVE,
        json.dumps(rocm == "7.2" or None),
        sim_options=["--rocm", rocm],
        cwd=tmp_path,
        env=logging,
        timeout=3600,
    )

    scores, mode, moved = last_json(child)
    cpu = onnxruntime.InferenceSession(model.SerializeToString())
    (former,), (expected,) = (cpu.run(None, {"x": image}) for image in images[-2:])
    np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-3)
    assert np.abs(expected - former).max() > 1
    assert moved["allocations"] == 0
    log = child.stderr.partition("BEGIN\n")[2].partition("END\n")[0]
    if rocm == "7.2":
        assert (mode, moved["graph_launches"], moved["launches"], moved["gemms"]) == (
            "graph",
            1,
            0,
            0,
        )
        assert log == ""
    else:
        assert (mode, moved["graph_launches"]) == ("ordinary", 0)
        assert "miopenRunSolution" in log
