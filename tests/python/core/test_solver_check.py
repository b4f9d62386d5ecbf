"""A solver that gives wrong results is found out, and the next one is taken."""

import contextlib

import numpy as np
import pytest

import tvm_miopen_fix as fix
from core.driver import Conv, Tensor, softmax_forward
from core.scenario import LOGGING, ONLY_DIRECT, in_new_process
from support import miopen_log
from support.forms import reference
from tvm_miopen_fix import sim

# GEMM wins each of these.
VARIANTS = [
    {},
    {"dtype": "float16"},
    {"dtype": "bfloat16"},
    {"dtype": "int8"},
    {"x": (2, 4, 7, 6), "w": (6, 2, 3, 3), "groups": 2, "stride": 2, "padding": 1},
    {"w": (2, 3, 3, 3), "transposed": True, "stride": 2, "output_padding": 1},
    {"x": (1, 2, 4, 5, 4), "w": (3, 2, 2, 3, 2)},
    {"x": (1, 2, 50, 50), "w": (4, 2, 3, 3)},  # More outputs than the check samples.
]


def algorithms():
    return [layer["algorithm"] for layer in fix.stats()["layers"]]


def run_variants(*faults):
    with contextlib.ExitStack() as stack:
        for name in faults:
            stack.enter_context(sim.fault(name))
        for variant in VARIANTS:
            conv = Conv(**variant)
            x, w = conv.x.numpy(), conv.w.numpy()
            conv.run().check().run().check()
            assert (conv.x.numpy() == x).all() and (conv.w.numpy() == w).all()
    return fix.stats()


def test_a_wrong_winner_gives_way_to_the_next_solver_however_it_was_chosen(tmp_path):
    """In one home: the heuristic chooses, then a search, then MIOpen's find database."""
    for search in ("none", "exhaustive", "exhaustive"):
        env = {"TVM_MIOPEN_SEARCH": search}
        outcome = in_new_process(run_variants, "gemm", home=tmp_path, env=env)
        stats = outcome.value
        assert {layer["algorithm"] for layer in stats["layers"]} == {"Direct"}
        assert (stats["checks"], stats["checks_failed"]) == (2 * len(VARIANTS), len(VARIANTS))
        assert stats["workspace_bytes"] == 0
        forward, backward = outcome.warnings  # One for each solver.
        assert "GemmFwdRest gives wrong results for conv2d float32" in forward
        assert "GemmBwdRest gives wrong results for conv2d_transpose" in backward


def errors_of_a_wrong_last_solver():
    errors = []
    for fault in ("direct", "direct-tail"):
        for variant in VARIANTS[:3] + VARIANTS[4:]:
            conv = Conv(**variant, channels_last=fault == "direct")
            with sim.fault(fault), pytest.raises(RuntimeError) as error:
                conv.run()
            errors.append(str(error.value))
    conv.run().check()  # Nothing wrong was kept.
    return errors


def test_with_no_right_solver_the_error_names_the_workload_and_each_fault(tmp_path):
    for error in in_new_process(
        errors_of_a_wrong_last_solver, home=tmp_path, env=ONLY_DIRECT
    ).value:
        assert error.startswith("conv") and "wrong results with every solver" in error
        assert "\n  ConvDirectNaiveConv" in error


def check_under_limits():
    outcomes = []
    for width, limit, fault in ((6, 1152, "gemm"), (7, 0, "direct"), (8, "1MiB", "gemm")):
        fix.configure(workspace_limit=limit)
        conv = Conv(x=(1, 2, 6, width))
        tensor_bytes = sim.counters()["bytes_in_use"] - fix.stats()["workspace_bytes"]
        sim.reset_peak()
        try:
            with sim.fault(fault):
                conv.run().check()
            outcome = algorithms()[-1]
        except RuntimeError as error:
            outcome = str(error)
        outcomes.append((outcome, sim.counters()["peak_bytes"] - tensor_bytes))
    fix.configure(workspace_limit=0)
    blank = Conv(x=(1, 2, 6, 9))
    blank.x = Tensor.of(np.zeros(blank.x.shape, "float32"))
    blank.run()
    return outcomes


def test_the_check_stays_within_the_workspace_limit_by_reading_the_calls_own_data(tmp_path):
    outcome = in_new_process(check_under_limits, home=tmp_path)
    just_gemm, nothing, ample = outcome.value
    assert just_gemm == ["Direct", 1152]
    assert "every solver that needs at most 0 bytes" in nothing[0] and nothing[1] == 0
    assert ample[0] == "Direct" and ample[1] > 1728  # GEMM's workspace, and the seeded data.
    assert "image=6x9 kernel=3x3 and maybe others could not be checked" in outcome.warnings[-1]


def check_on_awkward_data():
    fix.configure(workspace_limit=0)
    random = np.random.default_rng(0)
    shape = (1, 64, 5, 5)
    inputs = [scale * random.standard_normal(shape) for scale in (1e-7, 1, 1e4)]
    inputs += [np.full(shape, 1000), np.where(random.random(shape) < 0.01, np.inf, 1)]
    for channels, x in enumerate(inputs, 1):
        for dtype in ("float32", "float16", "bfloat16"):
            conv = Conv(shape, (channels, 64, 3, 3), padding=1, dtype=dtype)
            conv.x = Tensor.of(x.astype(dtype))
            conv.run()
    return fix.stats()


def test_underflow_overflow_and_infinite_inputs_do_not_count_against_a_solver(tmp_path):
    stats = in_new_process(check_on_awkward_data, home=tmp_path).value
    assert (stats["checks"], stats["checks_failed"]) == (15, 0)


def turn_the_check_on_later():
    conv = Conv()
    with sim.fault("gemm"):
        with pytest.raises(AssertionError):
            conv.run().check()
        unchecked = fix.stats()["checks"], algorithms()
        fix.configure(check_solvers=True)
        conv.run().check()
    return unchecked, algorithms()


def test_a_setting_turns_the_check_off_and_on(tmp_path):
    env = {"TVM_MIOPEN_CHECK_SOLVERS": "off"}
    outcome = in_new_process(turn_the_check_on_later, home=tmp_path, env=env)
    assert outcome.value == [[0, ["GEMM"]], ["Direct"]]


def run_with_plans(path, step):
    if step == "load":
        fix.load_plans(path)
    conv = Conv()
    before = sim.counters()
    with sim.fault("gemm"):
        conv.run()
        cost = {name: count - before[name] for name, count in sim.counters().items()}
        conv.check()
    fix.save_plans(path)
    return fix.stats() | cost


def test_a_plan_file_keeps_the_replacement_and_is_not_checked_again(tmp_path):
    plans = tmp_path / "model.plans"
    in_new_process(run_with_plans, plans, "save", home=tmp_path / "first")
    loaded = in_new_process(run_with_plans, plans, "load", home=tmp_path / "second").value
    assert loaded["layers"][0]["loaded"] and loaded["launches"] == 1
    for free in ("finds", "checks", "compiles", "allocations", "bytes_copied"):
        assert loaded[free] == 0, free


def softmax_over_old_nans():
    x = np.float32([[0, 1, -np.inf], [2, 0, 1]])
    expected = np.exp(reference.log_softmax(x.astype("float64"), 1))
    for dtype in ("float32", "float32", "float16"):
        y = Tensor.of(np.full(x.shape, np.nan, dtype))
        softmax_forward(Tensor.of(x.astype(dtype)), y, 1)
        np.testing.assert_allclose(y.numpy(), expected, atol=2e-3)
    both = Tensor.of(x)
    try:
        softmax_forward(both, both, 1)
    except RuntimeError as error:
        return str(error)
    np.testing.assert_allclose(both.numpy(), expected, atol=1e-6)


def test_a_softmax_that_multiplies_its_old_output_by_zero_is_given_a_cleared_one(tmp_path):
    options = ["--fault", "softmax-beta"]
    outcome = in_new_process(softmax_over_old_nans, home=tmp_path, sim_options=options)
    assert "cannot run in place" in outcome.value


def test_a_sound_softmax_runs_once_a_call_and_its_two_types_differ_in_beta(tmp_path):
    env = LOGGING | {"MIOPEN_LOG_LEVEL": "6"}
    outcome = in_new_process(softmax_over_old_nans, home=tmp_path, env=env)
    assert outcome.value is None and miopen_log.softmaxes(outcome.log) == 4
    # ROCm 6.1's key for its kernels is this one without the type.
    assert "n2c3h1w1floata1b0algo" in outcome.log and "n2c3h1w1halfa1b-0algo" in outcome.log
