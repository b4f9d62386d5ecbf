"""One library runs on four kinds of GPU, from Python and from C++."""

import numpy as np
import pytest

from support.processes import last_json, run, run_python
from support.several_gpus import IMAGE, WEIGHTS, assert_right, model
from tvm_miopen_fix import compile_onnx

ARCHITECTURES = ["gfx1030", "gfx1100", "gfx1201", "gfx942"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("four") / "model.so"
    assert list(compile_onnx(model(), path, ARCHITECTURES).manifest.architectures) == ARCHITECTURES
    return path


@pytest.mark.parametrize("winner", ["library", "own"])
def test_from_python_on_all_four_in_one_process(library, winner):
    source = """
        import json, sys
        from support.several_gpus import IMAGE
        from tvm_miopen_fix import Session

        sessions = [Session(sys.argv[1], device) for device in range(4)]
        print(json.dumps([session.run({"x": IMAGE})["y"].tolist() for session in sessions]))
    """
    machine = ["--arch", ",".join(reversed(ARCHITECTURES)), "--winner", winner]
    results = last_json(run_python(source, library, sim_options=machine))
    assert len(results) == 4
    for y in results:
        assert_right(y)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_from_cpp(programs, library, architecture, tmp_path):
    IMAGE.tofile(tmp_path / "x.bin")
    command = [programs / "example/run_session", library, "x=x.bin"]
    run(command, sim_options=["--arch", architecture], cwd=tmp_path)
    assert_right(np.fromfile(tmp_path / "output_0.bin", "float32"))


def test_cpp_is_told_what_the_library_has_if_nothing_fits(programs, library, tmp_path):
    IMAGE.tofile(tmp_path / "x.bin")
    command = [programs / "example/run_session", library, "x=x.bin"]
    result = run(command, sim_options=["--arch", "gfx1102"], cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert f"for {', '.join(ARCHITECTURES)}, but rocm:0 is a gfx1102" in result.stderr


def test_a_weight_is_stored_once_for_each_layout(library):
    data, filters = library.read_bytes(), WEIGHTS["filters"]
    assert data.count(filters.tobytes()) == 1
    assert data.count(filters.transpose(0, 2, 3, 1).tobytes()) == 1
    # A single value is found in whatever order its tensor is stored.
    copies = {name: data.count(weight.flat[5].tobytes()) for name, weight in WEIGHTS.items()}
    assert copies == {"filters": 2, "bias": 1, "matrix": 1}
