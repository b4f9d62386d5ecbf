"""Random numbers cannot be compared with ONNX Runtime's, so their distributions are checked."""

import math

import numpy as np
import pytest

from support.onnx_models import parse_model
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library

COUNT = 20000
INPUTS = {"x": np.full(COUNT, 0.3, "float32")}
# A sample's distribution is this far from the true one once in a million times.
DISTANCE = 2.7 / math.sqrt(COUNT)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    outputs = ", ".join(
        f"float[?] {name}" for name in ("normal", "like", "other", "uniform", "unit", "coin")
    )
    model = parse_model(f"""(float[{COUNT}] x) => ({outputs}) {{
        normal = RandomNormal<shape = [{COUNT}], mean = 3.0, scale = 2.0, seed = 1.0>()
        like = RandomNormalLike(x)
        other = RandomNormalLike(x)
        uniform = RandomUniform<shape = [{COUNT}], low = -1.0, high = 3.0>()
        unit = RandomUniformLike(x)
        coin = Bernoulli(x)
    }}""")
    path = tmp_path_factory.mktemp("random") / "model.so"
    build_library(model, path)
    return path


def distance_from_uniform(values):
    return np.abs(np.sort(values) - np.linspace(0, 1, len(values))).max()


def test_the_distributions(library):
    drawn = Session(library).run(INPUTS)
    for standard in ((drawn["normal"] - 3) / 2, drawn["like"]):
        assert distance_from_uniform([math.erfc(z / math.sqrt(2)) / 2 for z in standard]) < DISTANCE
    for unit in ((drawn["uniform"] + 1) / 4, drawn["unit"]):
        assert distance_from_uniform(unit) < DISTANCE
    assert set(drawn["coin"]) == {0, 1}
    assert abs(drawn["coin"].mean() - 0.3) < DISTANCE


def test_nodes_and_neighbours_are_independent(library):
    drawn = Session(library).run(INPUTS)
    correlations = np.corrcoef([drawn["like"], drawn["other"], np.roll(drawn["like"], 1)])
    assert np.abs(correlations - np.eye(3)).max() < 2 * DISTANCE


def test_each_run_draws_anew_and_each_load_starts_again(library):
    loaded = Session(library)
    first, second = loaded.run(INPUTS), loaded.run(INPUTS)
    for name in first:
        assert abs(np.corrcoef(first[name], second[name])[0, 1]) < 2 * DISTANCE
    np.testing.assert_array_equal(Session(library).run(INPUTS)["normal"], first["normal"])
