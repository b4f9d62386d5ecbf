"""One library for several architectures. tests/cpp runs one on four kinds of GPU."""

import json

import numpy as np
import onnx
import pytest

from support import several_gpus
from support.onnx_models import parse_model
from support.processes import TVM_MIOPEN, last_json, run, run_python
from support.released import released_library
from support.rpc import rpc_server
from support.several_gpus import IMAGE, WEIGHTS, assert_right
from tvm_miopen_fix import Session, SetupError, compile_onnx
from tvm_miopen_fix.compiler import builds
from tvm_miopen_fix.library.manifest import read_manifest
from tvm_miopen_fix.serving.machines import LocalMachine
from tvm_miopen_fix.support.progress import watching
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

ON_RELAY = installed_generation() is RELAY
on_relax = pytest.mark.skipif(ON_RELAY, reason="Relay has one architecture in a library")
NEGATION = parse_model("(float[2] x) => (float[2] y) { y = Neg(x) }")


def command(folder, words):
    return run([TVM_MIOPEN, *words.split()], cwd=folder).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The library's first architecture is not that of the tests' GPU, a gfx1102."""
    path = tmp_path_factory.mktemp("variants")
    onnx.save(several_gpus.model(), path / "model.onnx")
    np.save(path / "x.npy", IMAGE)
    report = command(path, "compile model.onnx -o model.so --arch mi300x;gfx942 --arch rx7600")
    assert "Wrote model.so for gfx942, gfx1102 " in report
    assert "On gfx942:" in report and "On gfx1102:" in report
    return path


@on_relax
def test_each_variant_has_the_facts_of_a_library_of_its_own(folder):
    alone = compile_onnx(folder / "model.onnx", folder / "alone.so", "gfx1102").manifest
    both = read_manifest(folder / "model.so")
    assert both.architecture == "gfx942" and both.calls != alone.calls
    fitted = LocalMachine().fitted(both)
    assert fitted.variants[0] == alone.variants[0] and fitted.options == alone.options
    assert ("Conv", "sums") in fitted.calls[0].nodes
    assert b'{"version": 1' in (folder / "alone.so").read_bytes()
    assert b'{"version": 2' in (folder / "model.so").read_bytes()  # Which release 0.1 refuses.

    with Session(folder / "alone.so") as one, Session(folder / "model.so") as chosen:
        weights = sum(weight.nbytes for weight in WEIGHTS.values())
        assert weights <= chosen.status.device_bytes == one.status.device_bytes


@on_relax
@pytest.mark.parametrize("remote", [False, True])
def test_the_commands_take_the_variant_that_fits(folder, remote):
    with rpc_server({}) as address:
        where = f"--rpc {address}" * remote
        command(folder, f"tune model.so -o model.plans {where}")
        command(folder, f"run model.so --inputs x.npy --outputs y.npy --plans model.plans {where}")
        assert_right(np.load(folder / "y.npy"))
        assert "matches ONNX Runtime" in command(folder, f"verify model.onnx model.so {where}")
        command(folder, f"bench model.so --runs 1 --profile --json bench.json {where}")
    profile = json.loads((folder / "bench.json").read_text())["profile"]
    calls = read_manifest(folder / "model.so").for_architecture("gfx1102").calls
    assert sum(row["calls"] for row in profile) == len(calls)
    assert all(row["nodes"] for row in profile)


@on_relax
def test_the_stored_library_opens_in_a_session_and_with_tvms_own_loader(tmp_path):
    (tmp_path / "model.so").write_bytes(released_library("variants"))
    source = """
        import json, pytest, tvm
        from support.several_gpus import IMAGE
        from tvm_miopen_fix import Session

        library, results = tvm.runtime.load_module("model.so"), []
        for gpu in map(tvm.rocm, range(2)):
            machine = tvm.relax.VirtualMachine(library, gpu)
            results.append(machine["main"](tvm.runtime.tensor(IMAGE, gpu)).numpy().tolist())
            results.append(Session("model.so", gpu.index).run({"x": IMAGE})["y"].tolist())
        with pytest.raises(RuntimeError, match="gfx942, gfx11-generic, but rocm:2 is a gfx1030"):
            tvm.relax.VirtualMachine(library, tvm.rocm(2))
        with pytest.raises(ValueError, match="runs on an AMD GPU"):
            tvm.relax.VirtualMachine(library, tvm.cpu())
        print(json.dumps(results))
    """
    machine = ["--arch", "gfx1151,gfx942,gfx1030"]
    results = last_json(run_python(source, sim_options=machine, cwd=tmp_path))
    assert len(results) == 4
    for y in results:
        assert_right(y)


@on_relax
@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        ("gfx11-generic,gfx1102", "gfx1102"),
        ("gfx12-generic,gfx1100,gfx11-generic", "gfx11-generic"),
    ],
)
def test_the_gpus_own_code_comes_before_that_of_its_family(tmp_path, names, chosen):
    manifest = compile_onnx(NEGATION, tmp_path / "model.so", names).manifest
    assert LocalMachine().fitted(manifest).architecture == chosen
    with Session(tmp_path / "model.so") as session:
        assert session.run({"x": np.array([1, -2], "float32")})["y"].tolist() == [-1, 2]


@on_relax
def test_if_nothing_fits_the_error_lists_what_is_there(tmp_path):
    compile_onnx(NEGATION, tmp_path / "model.so", ["gfx1100", "gfx10-3-generic"])
    message = "for gfx1100, gfx10-3-generic, but rocm:0 is a gfx1102. .* add --arch gfx1102"
    with pytest.raises(SetupError, match=message):
        Session(tmp_path / "model.so")


@on_relax
def test_weights_of_any_type_and_size_survive_and_the_model_is_imported_once(tmp_path, monkeypatch):
    bfloat16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    model = parse_model(
        """(bool[3] p, int8[3] i, bfloat16[3] h, float[3] x)
        => (bool[3] q, uint8[3] u, int8[3] j, bfloat16[3] g, float[3] y, float[0] none) {
            q = Xor(p, mask) u = Identity(same_bytes) j = Add(i, odd) g = Mul(h, halves)
            y = Mul(x, scalar) none = Identity(empty) }""",
        mask=[True, False, True],
        same_bytes=np.array([1, 0, 1], "uint8"),
        odd=np.array([3, -5, 7], "int8"),
        halves=np.array([0.5, 2, -4], bfloat16),
        scalar=np.float32(3),
        empty=np.zeros(0, "float32"),
    )
    imports, import_model = [], builds.import_model
    monkeypatch.setattr(builds, "import_model", lambda *a: imports.append(1) or import_model(*a))
    compile_onnx(model, tmp_path / "model.so", ["gfx90a", "gfx1102"])
    assert imports == [1]
    with Session(tmp_path / "model.so") as session:
        outputs = session.run({spec.name: np.ones(3, spec.dtype) for spec in session.inputs})
    expected = [[False, True, False], [1, 0, 1], [4, -4, 8], [0.5, 2, -4], [3, 3, 3], []]
    assert [output.tolist() for output in outputs.values()] == expected


def test_names_of_one_architecture_give_a_library_for_one(tmp_path):
    compiled = compile_onnx(NEGATION, tmp_path / "model.so", ["gfx1102", "RX 7600 XT", "GFX1102"])
    assert compiled.manifest.architectures == ("gfx1102",)
    assert b'{"version": 1' in (tmp_path / "model.so").read_bytes()


def test_what_cannot_be_compiled_is_refused_before_any_work(tmp_path):
    message = "several architectures .* needs Relax" if ON_RELAY else "does not know .* gfx1990"
    steps = []
    with pytest.raises(ValueError, match=message), watching(lambda step, *_: steps.append(step)):
        compile_onnx(NEGATION, tmp_path / "model.so", ["gfx1102", "gfx1990"])
    assert steps == ["Starting TVM"] and not list(tmp_path.iterdir())
