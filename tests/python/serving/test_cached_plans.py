"""A second start of a cached model holds no contest and runs no Find."""

import json
import shutil
import signal
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import miopen_log
from support.cached_models import FOLDER
from support.processes import last_json, run_python
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

HAS_CONTESTS = installed_generation() is not RELAY
# Each word of its command line is a statement. `run` opens a session that is never closed.
PROGRAM = """
    import json, os, sys
    import numpy as np
    from onnx.reference import ReferenceEvaluator
    from support.onnx_models import parse_model, random_array
    from tvm_miopen_fix import Session, configure, save_plans, stats

    sessions = []

    def run(channels, **options):
        graph = f"(float[1, 2, 6, 6] x) => (float[1, {channels}, 4, 4] y) {{ y = Conv(x, w) }}"
        model = parse_model(graph, w=random_array(channels, 2, 3, 3))
        request = {"x": random_array(1, 2, 6, 6)}
        sessions.append(Session(model, **options))
        expected = ReferenceEvaluator(model).run(None, request)[0]
        np.testing.assert_allclose(sessions[-1].run(request)["y"], expected, atol=1e-4)
        print(json.dumps(stats()), flush=True)

    for statement in sys.argv[1:]:
        exec(statement)
"""


def start(cache, *statements, env=None, **options):
    variables = {FOLDER: cache, "MIOPEN_ENABLE_LOGGING": 1, **(env or {})}
    return run_python(PROGRAM, *statements, env=variables, **options)


def work(result):
    """The Finds and contests of a process, which MIOpen's own log must bear out."""
    stats = last_json(result)
    assert miopen_log.finds(result.stderr) == stats["finds"]
    return stats["finds"], stats["contests_held"]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """By two processes at once, of which one has two sessions, and both are killed."""
    cache = tmp_path_factory.mktemp("cached_plans") / "cache"
    programs = [("run(3)", "run(4)"), ("run(5)",)]
    with ThreadPoolExecutor(2) as pool:
        kill = "os.kill(os.getpid(), 9)"
        results = list(pool.map(lambda each: start(cache, *each, kill, check=False), programs))
    assert [result.returncode for result in results] == [-signal.SIGKILL] * 2, results[0].stderr
    assert list(map(work, results)) == [(2, 2 * HAS_CONTESTS), (1, 1 * HAS_CONTESTS)]
    return cache


@pytest.fixture
def cache(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "cache")


def test_the_next_start_repeats_nothing(cache):
    result = start(cache, "run(5)", "run(4)", "run(3)")
    assert work(result) == (0, 0) and "tvm-miopen:" not in result.stderr
    assert miopen_log.calls(result.stderr, "miopenFindSolutions") == 0
    assert miopen_log.convolutions(result.stderr) == 3


def test_damaged_plans_are_found_again_quietly(cache):
    for file in cache.glob("*.plans/gfx*"):
        file.write_bytes(file.read_bytes()[:-3])
    result = start(cache, "run(3)")
    assert work(result) == (1, HAS_CONTESTS) and "warning" not in result.stderr
    assert work(start(cache, "run(3)")) == (0, 0)


def rewrite_solvers(cache, change):
    """Changes bytes of the plan files that hold solvers, and mends their checksums."""
    for file in cache.glob("*.plans/*-solvers-*"):
        whole = file.read_bytes()
        body = change(whole[24:])
        assert body != whole[24:]
        file.write_bytes(whole[:12] + struct.pack("<I", zlib.crc32(body)) + whole[16:24] + body)


@pytest.mark.parametrize(
    "change",
    [lambda body: body[:4] + b"0" + body[5:], lambda body: body.replace(b"solver", b"sulver")],
    ids=["another build of MIOpen", "a solution that MIOpen rejects"],
)
def test_a_stale_solver_is_replaced_quietly(cache, change):
    rewrite_solvers(cache, change)
    result = start(cache, "run(3)")
    assert work(result) == (1, 0) and "tvm-miopen: warning" not in result.stderr
    assert work(start(cache, "run(3)")) == (0, 0)


def test_other_settings_get_plans_of_their_own(cache):
    statements = [
        "run(3)",
        "configure(search='fast'); run(4)",
        "configure(search='tune'); run(5)",
        "configure(search='auto', deterministic=True); run(3)",
    ]
    default, fast, tune, deterministic = map(
        json.loads, start(cache, *statements).stdout.splitlines()
    )
    assert [each["finds"] for each in (default, fast, tune)] == [0, 1, 2]
    if HAS_CONTESTS:  # MIOpen wins them all here, but `deterministic` takes the first tiling.
        assert [each["contests_held"] for each in (default, fast, tune)] == [0, 1, 2]
        last = deterministic["contests"][-1]
        assert last["winner"] == last["candidates"][0]["name"] != default["contests"][0]["winner"]
    else:
        assert deterministic["finds"] == 3


def test_a_variable_that_rules_out_a_solver_is_obeyed(cache):
    for variable, algorithm in [("GEMM", "Direct"), ("DIRECT", "GEMM")]:
        stats = last_json(start(cache, "run(3)", env={f"MIOPEN_DEBUG_CONV_{variable}": 0}))
        assert [layer["algorithm"] for layer in stats["layers"]] == [algorithm]


def test_a_plan_file_comes_before_the_cache(cache, tmp_path):
    plans = str(tmp_path / "model.plans")
    start(cache, "run(3)", f"save_plans({plans!r})")
    result = start(cache, f"run(3, plans={plans!r})", "run(4)")
    stats = last_json(result)
    assert work(result) == (0, 0)
    assert [layer["loaded"] for layer in stats["layers"]] == [True, False]
    assert [contest["loaded"] for contest in stats["contests"]] == [True, False] * HAS_CONTESTS
