"""A user's own Relay module computes what it says, and keeps NaN, with either executor."""

import numpy as np
import pytest
import tvm
from tvm import relay

import tvm_miopen_fix  # noqa: F401 - importing it installs its hooks.
from support.relay_models import PLAIN_TARGET, build, evaluate, run

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 1.25, -2, 0, 1e-30, 2**24])
ROWS = np.float32([[np.nan, 1, 2, 3], [1, np.nan, 0, 0], [-np.inf] * 4, [np.inf] * 4])
LARGE = np.float32(12582912)
WHOLE = np.int32([18, 0, 6, 13, -30])
HUGE = np.float32([1e10, -3e20])
UNSORTED = np.float32([3, np.nan, 1, np.inf, np.nan, -1, 2])
c = relay.const

# Each is a function for Relay, the same for NumPy, and the input.
CASES = {
    "nan_to_zero": (
        lambda x: relay.where(relay.equal(x, x), x, c(0.0)),
        lambda x: np.where(x == x, x, 0),
        SPECIAL,
    ),
    "unequal": (lambda x: relay.not_equal(x, x), np.isnan, SPECIAL),
    "negated": (lambda x: relay.logical_not(x > c(0.0)), lambda x: ~(x > 0), SPECIAL),
    "rounding": (lambda x: x + c(LARGE) - c(LARGE), lambda x: x + LARGE - LARGE, SPECIAL),
    "times_zero": (lambda x: x * c(0.0), lambda x: x * 0, SPECIAL),
    "difference": (lambda x: x - x, lambda x: x - x, SPECIAL),
    "factors": (lambda x: x * c(1e25) * c(1e25), lambda x: x * 1e25 * 1e25, SPECIAL),
    "casts": (
        lambda x: x.astype("float16").astype("float32"),
        lambda x: x.astype("float16").astype("float32"),
        SPECIAL,
    ),
    "to_bool": (lambda x: x.astype("bool"), lambda x: x.astype(bool), SPECIAL),
    "wrapping": (lambda x: x + c(10, "uint8") > x, lambda x: x + 10 > x, np.uint8([250, 1])),
    "relu": (relay.nn.relu, lambda x: np.maximum(x, 0), SPECIAL),
    "clip": (lambda x: relay.clip(x, 0, 6), lambda x: np.clip(x, 0, 6), SPECIAL),
    "maximum": (lambda x: relay.maximum(c(1.0), x), lambda x: np.maximum(x, 1), SPECIAL),
    "minimum": (lambda x: relay.minimum(x, c(1.0)), lambda x: np.minimum(x, 1), SPECIAL),
    "sign": (relay.sign, np.sign, SPECIAL),
    "floor_mod": (lambda x: relay.floor_mod(x, c(7.0)), lambda x: np.mod(x, 7), HUGE),
    "trunc_mod": (lambda x: relay.trunc_mod(x, c(7.0)), lambda x: np.fmod(x, 7), HUGE),
    "mod": (lambda x: relay.mod(x, c(7.0)), lambda x: np.fmod(x, 7), HUGE),
    "sort": (relay.sort, np.sort, UNSORTED),
    "argsort": (relay.argsort, lambda x: np.argsort(x, kind="stable"), UNSORTED),
    "topk": (lambda x: relay.topk(x, 3, ret_type="values"), lambda x: np.sort(x)[:-4:-1], UNSORTED),
    "floored_quotient": (
        lambda x: relay.floor_divide(x + c(7), c(8)),
        lambda x: (x + 7) // 8,
        WHOLE,
    ),
    "floored_remainder": (lambda x: relay.floor_mod(x + c(3), c(6)), lambda x: (x + 3) % 6, WHOLE),
    "erf": (relay.erf, np.sign, SPECIAL[:3]),
    "max": (lambda x: relay.max(x, 1), lambda x: x.max(1), ROWS),
    "min": (lambda x: relay.min(x, 1), lambda x: x.min(1), ROWS),
    "argmax": (lambda x: relay.argmax(x, 1), lambda x: x.argmax(1), ROWS),
    "argmin": (lambda x: relay.argmin(x, 1), lambda x: x.argmin(1), ROWS),
    "argmax_of_all": (relay.argmax, np.argmax, ROWS[::-1].copy()),
    "max_pool": (
        lambda x: relay.nn.max_pool2d(x, (1, 4)),
        lambda x: x.max(3, keepdims=True),
        ROWS[None, None],
    ),
    "global_max_pool": (
        relay.nn.global_max_pool2d,
        lambda x: x.max(3, keepdims=True),
        ROWS[None, :, None],
    ),
    "constant_to_bfloat16": (
        lambda x: x + c(np.float32([1.003, 257])).astype("bfloat16").astype("float32"),
        lambda x: np.float32([1, 256]),
        np.zeros(2, "float32"),
    ),
    "of_constants": (
        lambda x: x + (c(np.float32([1.25])) + c(LARGE) - c(LARGE)) + relay.nn.relu(c(SPECIAL)),
        lambda x: x + 1 + np.maximum(SPECIAL, 0),
        np.zeros(8, "float32"),
    ),
}


@pytest.mark.parametrize("executor", ["graph", "vm"])
@np.errstate(all="ignore")
def test_operators_are_as_in_numpy(executor):
    def body(*inputs):
        return relay.Tuple([case[0](x) for case, x in zip(CASES.values(), inputs, strict=True)])

    with tvm.transform.PassContext(opt_level=3):
        results = evaluate(body, executor, **{name: case[2] for name, case in CASES.items()})
    for (name, (_, in_numpy, x)), actual in zip(CASES.items(), results, strict=True):
        np.testing.assert_array_equal(actual, in_numpy(x).astype(actual.dtype), name)


@pytest.mark.parametrize(
    ("dtype", "x", "weight", "scale"),
    [("float16", 20000, 2e-4, 1e-4), ("float32", 1e30, 1e-25, 1e-25)],
)
def test_a_scale_does_not_underflow_in_the_weights(dtype, x, weight, scale):
    image = np.full((1, 8, 2, 2), x, dtype)
    y = relay.var("x", shape=image.shape, dtype=dtype)
    y = relay.nn.conv2d(y, c(np.full((2, 8, 1, 1), weight, dtype)), channels=2, kernel_size=1)
    actual = run(build(y * c(np.full((2, 1, 1), scale, dtype))), image)
    np.testing.assert_allclose(actual, 8 * x * weight * scale, rtol=3e-3)


@pytest.mark.parametrize(("required", "expected"), [([], 2**24), (["SimplifyExpr"], 2**24 + 1)])
def test_a_caller_can_still_ask_for_relays_algebra(required, expected):
    x = relay.var("x", shape=(1,), dtype="int32")
    module = tvm.IRModule.from_expr(x.astype("float32").astype("int32"))
    with tvm.transform.PassContext(opt_level=3, required_pass=required):
        library = relay.build(module, PLAIN_TARGET)
    assert run(library, np.int32([2**24 + 1])).item() == expected


def test_tvms_own_suppression_whose_indices_are_values():
    boxes = np.float32([[[0, 0.8, 1, 20, 25, 45], [1, 0.7, 30, 60, 50, 80]]])
    counts, order = c(np.int32([2])), c(np.int32([[0, 1]]))

    def body(x):
        return relay.vision.non_max_suppression(x, counts, order, -1, 0.5, return_indices=False)

    np.testing.assert_array_equal(evaluate(body, x=boxes), boxes)


def test_an_operator_with_a_hybrid_script():
    values = evaluate(lambda x: relay.unique(x)[0], "vm", x=np.int32([3, 1, 3, 2]))
    assert values[:3].tolist() == [1, 2, 3]


def test_boxes_are_counted_only_when_all_are_marked():
    count = 300  # More than one block has threads.
    scores = np.random.default_rng(0).random((2, 3, count), "float32")
    offsets, anchors = c(np.zeros((2, 4 * count), "float32")), c(np.ones((1, count, 4), "float32"))

    def body(x):
        return relay.vision.multibox_transform_loc(x, offsets, anchors, threshold=0.5).astuple()

    boxes, counts = evaluate(body, x=scores)
    for image, found, best in zip(boxes, counts, scores[:, 1:].max(1), strict=True):
        np.testing.assert_array_equal(image[:found, 1], best[best >= 0.5])
