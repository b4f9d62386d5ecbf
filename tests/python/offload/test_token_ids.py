"""A token id past the end of an ONNX model's table."""

import numpy as np
import pytest

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import Session
from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation


def test_it_is_an_error_on_relax_and_nan_on_relay_and_the_session_goes_on(tmp_path):
    table = random_array(10, 4)
    model = parse_model("(int64[3] ids) => (float[3, 4] y) { y = Gather(table, ids) }", table=table)
    model.graph.node[0].name = "embedding"
    build_library(model, tmp_path / "model.so")
    valid = np.array([9, -10, -1])
    with Session(tmp_path / "model.so") as session:
        for outside in (10, -11, 1 << 40):  # The later runs replay a graph.
            np.testing.assert_array_equal(session.run({"ids": valid})["y"], table[valid])
            bad = {"ids": np.array([0, outside, 1])}
            if installed_generation() is RELAY:
                assert np.isnan(session.run(bad)["y"]).all(axis=1).tolist() == [False, True, False]
            else:
                with pytest.raises(ValueError, match=f"index {outside} is out of range.*embedding"):
                    session.run(bad)
        np.testing.assert_array_equal(session.run({"ids": valid})["y"], table[valid])
