"""`InferenceSession`, side by side with ONNX Runtime's class."""

import inspect
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

from support.cached_models import X, counting_compiles, scaling
from support.onnx_models import parse_model, random_array, rename
from support.processes import last_json, run_python
from tvm_miopen_fix import InferenceSession, SetupError, compile_onnx
from tvm_miopen_fix.tvm_compat.releases import installed_generation

OWN, CPU = "TvmMiopenExecutionProvider", "CPUExecutionProvider"
MIGRAPHX, ROCM, CUDA = (f"{name}ExecutionProvider" for name in ("MIGraphX", "ROCM", "CUDA"))
METADATA = [name for name in dir(onnxruntime.ModelMetadata) if not name.startswith("_")]
FIXED = scaling(2).SerializeToString()
# ONNX Runtime has this operator, and we have no strings.
UNSUPPORTED = parse_model(
    "(float[4] x) => (float[4] y) { text = Cast<to = 8>(x) y = Cast<to = 1>(text) }"
).SerializeToString()


def varied_model():
    """Sizes of every kind, several types, an input with a default, and metadata."""
    model = parse_model(
        """(float[N, ?, 3] x, float[3] w, int64 k, float16[N, M] h)
            => (float[?, ?, ?] y, bool[A, B, C] positive, int64 twice, double[N, M] wide) {
            y = Mul(x, w)
            positive = Greater(y, zero)
            twice = Add(k, k)
            wide = Cast<to = 11>(h)
        }""",
        w=np.float32([1, 2, 3]),
        zero=np.float32(0),
    )
    for value in (model.graph.input[0], model.graph.input[3], model.graph.output[3]):
        value.type.tensor_type.shape.dim[0].dim_param = "p2o.Dynamic Dimension.0"
    model.producer_name, model.domain, model.doc_string = "tests", "org.example", "A model."
    model.graph.doc_string, model.model_version = "A graph.", 7
    onnx.helper.set_model_props(model, {"character": "一\n'\n\\", "names": "{0: 'cat'}"})
    return rename(model, x="images:0")


def request(batch=2, **changes):
    half = random_array(batch, 5).astype("float16")
    return {"images:0": random_array(batch, 4, 3), "k": np.array(21), "h": half, **changes}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    file = tmp_path_factory.mktemp("inference_session") / "model.onnx"
    onnx.save(varied_model(), file, save_as_external_data=True, size_threshold=0)
    return InferenceSession(file), onnxruntime.InferenceSession(file)


def described(session):
    getters = (session.get_inputs, session.get_outputs, session.get_overridable_initializers)
    metadata = session.get_modelmeta()
    return (
        [[(each.name, each.type, each.shape, str(each)) for each in get()] for get in getters],
        {name: getattr(metadata, name) for name in METADATA},
        [type(get()) for get in getters],
        type(metadata.custom_metadata_map),
    )


def assert_same(actual, expected):
    assert type(actual) is type(expected) is list
    for ours, theirs in zip(actual, expected, strict=True):
        assert type(ours) is type(theirs) is np.ndarray
        assert ours.flags.writeable and ours.flags.c_contiguous
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("method", ["__init__", "run", "set_providers"])
def test_the_arguments_have_the_same_names_and_defaults(method):
    def arguments(owner):
        found = inspect.signature(getattr(owner, method)).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert arguments(InferenceSession) == arguments(onnxruntime.InferenceSession)


def test_it_describes_the_model_in_the_same_words(both):
    ours, theirs = both
    ours.get_inputs()[0].shape[0] = 1  # As programs do, to make a trial input.
    assert described(ours) == described(theirs)


def test_a_fixed_model_runs_from_bytes_a_path_or_its_library(tmp_path):
    theirs = onnxruntime.InferenceSession(FIXED)
    (tmp_path / "model.onnx").write_bytes(FIXED)
    for model in (FIXED, tmp_path / "model.onnx", str(tmp_path / "model.onnx")):
        ours = InferenceSession(model)
        assert described(ours) == described(theirs)
        assert_same(ours.run(None, {"x": X}), theirs.run(None, {"x": X}))

    model = scaling(2)
    model.model_version = 3
    onnx.helper.set_model_props(model, {"stride": "32"})
    compile_onnx(model, tmp_path / "model.so")
    ours = InferenceSession(tmp_path / "model.so")
    assert described(ours) == described(onnxruntime.InferenceSession(model.SerializeToString()))
    assert_same(ours.run(None, {"x": X}), [X * 2])


def test_open_sizes_run_on_relax_and_are_refused_on_relay():
    model = parse_model("(float[N] x) => (float[N] y) { y = Neg(x) }").SerializeToString()
    if installed_generation().needs_static_shapes:
        with pytest.raises(SetupError, match=r"'x' has sizes that are not fixed.*Relay"):
            InferenceSession(model)
    else:
        assert_same(InferenceSession(model).run(None, {"x": X}), [-X])
    fixed = InferenceSession(model, providers=[(OWN, {"shapes": {"x": [4]}, "fp16": "0"})])
    assert fixed.get_inputs()[0].shape == fixed.get_outputs()[0].shape == [4]
    assert_same(fixed.run(None, {"x": X}), [-X])


@pytest.mark.parametrize("names", [None, [], ["twice", "y"], ("wide",), ["y", "twice", "y"]])
def test_outputs_come_in_the_order_that_is_asked_for(both, names):
    ours, theirs = (
        session.run(output_names=names, input_feed=request(), run_options=onnxruntime.RunOptions())
        for session in both
    )
    assert_same(ours, theirs)


@pytest.mark.parametrize(
    "feeds",
    [
        request(**{"images:0": random_array(3, 4, 2).T}),
        request(**{"images:0": random_array(2, 8, 3)[::-1, ::2]}),
        request(1, **{"images:0": [[[1, -2, 3]]]}),
        request(h=onnxruntime.OrtValue.ortvalue_from_numpy(np.ones((2, 1), "float16"))),
        request(w=None),
        request(0),
    ],
    ids=["transposed", "strided", "list", "OrtValue", "None for a default", "empty"],
)
def test_it_takes_the_same_kinds_of_input(both, feeds):
    with counting_compiles() as started:
        assert_same(*(session.run(None, feeds) for session in both))
    assert started == []


@pytest.mark.parametrize(
    "feeds",
    [
        request(w=np.float32([5, 6, 7])),
        request(h=np.ones((3, 2), "float16")),
        request(k=np.array([21])),  # As FaceFusion gives its face enhancer a weight.
    ],
    ids=["an initializer is fed", "sizes of one name differ", "a scalar has an axis"],
)
def test_a_request_outside_the_signature_compiles_once_more(both, feeds):
    with counting_compiles() as started:
        for each in (feeds, request(), feeds):
            assert_same(*(session.run(None, each) for session in both))
    assert len(started) == 1


@pytest.mark.parametrize("changed", ["model.onnx", "weights"])
def test_such_a_request_never_runs_a_file_that_has_changed(changed, tmp_path):
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "weights"}
    onnx.save(varied_model(), tmp_path / "model.onnx", **external)
    session = InferenceSession(tmp_path / "model.onnx")
    (tmp_path / changed).write_bytes(bytes(range(64)))
    with pytest.raises(ValueError, match=f"{changed} has changed since the session was opened"):
        session.run(None, request(w=np.float32([5, 6, 7])))


@pytest.mark.parametrize(
    ("names", "feeds", "message"),
    [
        (["nothing"], request(), "no output 'nothing'"),
        ("y", request(), "must be a list"),
        (None, request(extra=X), "no input 'extra'"),
        (None, {"k": np.array(1)}, "No array was given for input 'images:0'"),
        (None, request(h=random_array(2, 5)), "is float32, but the model takes float16"),
        (None, request(**{"images:0": random_array(2, 4, 4)}), r"has shape \[2, 4, 4\]"),
        (None, request(k=21), "is a int"),
    ],
)
def test_it_refuses_the_same_requests(both, names, feeds, message):
    ours, theirs = both
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT|missing|incompatible|Unable to handle"):
        theirs.run(names, feeds)
    with pytest.raises((TypeError, ValueError), match=message):
        ours.run(names, feeds)


def test_threads_share_a_session(both):
    ours, theirs = both
    requests = [request(batch) for batch in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feeds: ours.run(None, feeds), requests))
    for feeds, result in zip(requests, results, strict=True):
        assert_same(result, theirs.run(None, feeds))


@pytest.mark.parametrize(
    ("providers", "options", "device"),
    [
        (None, None, 0),
        (CPU, None, 0),
        ([(CPU, {"arena_extend_strategy": "kSameAsRequested"})], None, 0),
        ([ROCM, CPU], [{"device_id": "1"}, {}], 1),
        ((MIGRAPHX, CPU), [{"migraphx_model_cache_dir": "/config"}, {}], 0),
        ([(CUDA, {"device_id": 1, "cudnn_conv_algo_search": "DEFAULT"}), CPU], None, 1),
        ([(CUDA, {"device_id": None})], None, 0),
        ([("OpenVINOExecutionProvider", {"device_id": "GPU.1"})], None, 0),
    ],
)
def test_every_list_of_providers_runs_on_the_gpu_that_it_names(providers, options, device):
    settings = onnxruntime.SessionOptions()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        session = InferenceSession(FIXED, settings, providers, options, enable_fallback=0)
    assert session.get_providers() == [OWN, *[CPU] * (CPU in str(providers))]
    assert session.get_provider_options()[OWN] == {"device_id": str(device)}
    assert session._gpu._session._device.index == device
    assert session.get_session_options() is settings
    assert_same(session.run(None, {"x": X}), [X * 2])


def test_providers_can_be_changed():
    session = InferenceSession(FIXED)
    session.set_providers([OWN], [{"device_id": 1}])
    assert session.get_provider_options() == {OWN: {"device_id": "1"}}
    assert_same(session.run(None, {"x": X}), [X * 2])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((scaling(2),), TypeError, "Give a path or bytes"),
        ((FIXED, None, {CPU}), ValueError, "must be a list"),
        ((FIXED, None, [CPU], []), ValueError, "one dict for each"),
        ((FIXED, None, [(CPU, {})], [{}]), ValueError, "is not a provider with its options"),
        ((FIXED, None, [(ROCM, {"device_id": -1}), CPU]), ValueError, "device_id is '-1'"),
        ((FIXED, None, [(OWN, {"fp61": True}), CPU]), TypeError, "no option 'fp61'"),
        ((FIXED, None, [(ROCM, {"device_id": 7})]), ValueError, "There is no GPU 7"),
        ((UNSUPPORTED, None, [ROCM]), ValueError, "Cast"),
        ((UNSUPPORTED,), ValueError, "Cast"),
    ],
)
def test_without_a_fallback_the_cause_is_an_error(arguments, error, message):
    with pytest.raises(error, match=message):
        InferenceSession(*arguments)


def test_what_is_not_offered_says_so(both):
    with pytest.raises(AttributeError, match=r"no 'io_binding'.*use tvm_miopen_fix.Session"):
        both[0].io_binding()
    stopped = onnxruntime.RunOptions()
    stopped.terminate = True
    for session in both:
        with pytest.raises(TypeError, match="pickle"):
            pickle.dumps(session)
        with pytest.raises(Exception, match="terminate"):
            session.run(None, request(), stopped)


def test_a_model_that_cannot_be_compiled_falls_back_with_one_warning(capfd):
    for _ in range(2):
        with counting_compiles() as started, pytest.warns(RuntimeWarning, match="Cast") as caught:
            session = InferenceSession(UNSUPPORTED, providers=[MIGRAPHX, (CPU, {})])
            assert_same(session.run(None, {"x": X}), [X])
        assert [warning.filename for warning in caught] == [__file__]
    assert started == [] and capfd.readouterr() == ("", "")
    assert session.get_providers() == [CPU] and session.get_provider_options() == {CPU: {}}
    assert described(session) == described(onnxruntime.InferenceSession(UNSUPPORTED))
    assert isinstance(session.io_binding(), onnxruntime.IOBinding)


def test_a_bad_file_gives_the_errors_that_programs_catch(tmp_path):
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    with pytest.raises(errors.NoSuchFile):
        InferenceSession(tmp_path / "model.onnx", providers=[CPU])
    (tmp_path / "model.onnx").write_bytes(FIXED[:30])
    with pytest.raises(errors.InvalidProtobuf):
        InferenceSession(tmp_path / "model.onnx", providers=[CPU])


def test_without_a_gpu_it_falls_back_even_where_it_has_replaced_the_real_class():
    source = f"""
        import numpy as np, onnxruntime, tvm_miopen_fix
        onnxruntime.InferenceSession = tvm_miopen_fix.InferenceSession
        session = onnxruntime.InferenceSession({FIXED!r}, providers=["{CPU}"])
        print(session.run(None, {{"x": np.ones(4, "float32")}})[0].tolist())
    """
    result = run_python(source, on_host=True)
    assert last_json(result) == [2] * 4
    assert result.stderr.lower().count("warning") == 1, result.stderr


def test_it_needs_no_onnx_runtime_until_it_falls_back():
    source = f"""
        import sys, types
        sys.modules["onnxruntime"] = None
        import numpy as np, tvm_miopen_fix as fix
        options = types.SimpleNamespace(use_deterministic_compute=True)
        session = fix.InferenceSession({FIXED!r}, options, ["{CPU}"])
        print(session.run(None, {{"x": np.ones(4, "float32")}})[0].tolist())
        print(fix.stats()["settings"]["deterministic"])
        fix.InferenceSession({UNSUPPORTED!r}, providers=["{CPU}"])
    """
    result = run_python(source, check=False)
    assert result.stdout.splitlines() == ["[2.0, 2.0, 2.0, 2.0]", "True"]
    assert result.stderr.endswith("run `pip install onnxruntime`.\n")


WEIGHTED = parse_model("(float[2] x) => (float[2] y) { y = Mul(x, w) }", w=np.float32([2, 3]))


@pytest.mark.parametrize("how", ["add_initializer", "add_external_initializers"])
def test_weights_in_the_session_options_are_never_ignored(how, tmp_path):
    model, file = onnx.ModelProto(), tmp_path / "model.onnx"
    model.CopyFrom(WEIGHTED)
    onnx.save(model, file, save_as_external_data=True, size_threshold=0)
    options = onnxruntime.SessionOptions()
    other = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([5, 7]))
    getattr(options, how)(*(("w", other) if how == "add_initializer" else (["w"], [other])))
    with pytest.raises(ValueError, match=r"sess_options .* Save the model with the weights"):
        InferenceSession(file, options)
    with pytest.warns(RuntimeWarning, match="sess_options"):
        session = InferenceSession(file, options, [CPU])
    assert session.run(None, {"x": np.ones(2, "f")})[0].tolist() == [5, 7]


def test_other_session_options_stay_as_they_are_and_leave_no_file(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = InferenceSession(WEIGHTED.SerializeToString(), options)
    assert session.run(None, {"x": np.ones(2, "f")})[0].tolist() == [2, 3]
    assert options.enable_profiling and options.optimized_model_filepath.endswith("optimised.onnx")
    assert list(tmp_path.iterdir()) == []
