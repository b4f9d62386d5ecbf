"""The model cache keeps a contest for each size that has had one, whichever process held it."""

from support.cached_models import FOLDER
from support.processes import last_json, run_python

PROGRAM = """
    import json, sys
    from support.onnx_models import parse_model, random_array
    from tvm_miopen_fix import Session, stats

    graph = "(float[1, 2, H, 6] x) => (float[1, 3, ?, 4] y) { y = Conv(x, w) }"
    session, held = Session(parse_model(graph, w=random_array(3, 2, 3, 3))), []
    for request in sys.argv[1:]:
        method, height = request.split()
        getattr(session, method)({"x": random_array(1, 2, int(height), 6)})
        held.append(stats()["contests_held"])
    print(json.dumps([held, sorted(each["sizes"][0][2] for each in stats()["contests"])]))
"""


def test_a_warm_up_adds_its_size_and_other_sizes_follow(tmp_path):
    def start(*requests):
        return last_json(run_python(PROGRAM, *requests, env={FOLDER: tmp_path / "cache"}))

    assert start("run 6", "run 7") == [[1, 1], [6]]
    assert start("run 8", "warm_up 6", "warm_up 40") == [[0, 0, 1], [6, 40]]
    assert start("warm_up 40", "warm_up 6") == [[0, 0], [6, 40]]
