"""What makes compiling quick changes no kernel: one run of LLVM's back end, and all cores."""

import re
import threading

import pytest
import tvm

import tvm_miopen_fix
from support.attention_models import compare
from support.onnx_models import parse_model, random_array
from support.processes import last_json, run_python
from support.relax_models import assert_close, load, module, random
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.relax.amdgpu import codegen, parallel
from tvm_miopen_fix.support.progress import watching


def test_the_object_is_tvms_own_and_its_back_end_had_nothing_to_do():
    source = """
        import json, tvm, tvm_miopen_fix
        from unittest import mock
        from support.relax_models import module, nn
        from tvm_miopen_fix.relax.amdgpu import codegen, machine_code

        ours, tvms, found = [], [], []
        codegen._link = lambda ir, code: ours.append(code) or b""
        link = lambda code: tvms.append(bytes(code)) or b""
        tvm.register_global_func("tvm_callback_rocm_link", link, override=True)
        mod = module(lambda x: tvm.relax.op.sin(nn.softmax(x)), (30, 2000))
        for arch in ("gfx906", "gfx942", "gfx1030", "gfx1201", "gfx11-generic"):
            tvm.compile(mod, tvm_miopen_fix.target(arch))
            with mock.patch.object(machine_code, "_IMPOSSIBLE", ()):
                tvm.compile(mod, tvm_miopen_fix.target(arch))
            found.append([ours[-2] == tvms[-1], b"_kernel" in tvms[-1], b"_kernel" in tvms[-2]])
        print(json.dumps(found))
    """
    assert last_json(run_python(source, on_host=True)) == [[True, True, False]] * 5


def chain(length):
    """Each pool has other sizes, and so a kernel of its own."""
    pools = (f"x{k + 1} = MaxPool<kernel_shape = [2]>(x{k})" for k in range(length))
    return parse_model(f"(float[1, 2, 40] x0) => (float[] x{length}) {{ {' '.join(pools)} }}")


def test_kernels_are_built_while_others_are_generated(tmp_path, monkeypatch):
    link, has_built, reports = parallel._Builders._build, threading.Event(), []

    def build(*arguments):
        built = link(*arguments)
        has_built.set()
        return built

    def watch(*report):
        reports.append(report)
        if report == ("Generating kernels", 19, 20):
            assert has_built.wait(300)

    monkeypatch.setattr(parallel._Builders, "_build", build)
    with watching(watch):
        compare(chain(20), [{"x0": random_array(1, 2, 40)}], tmp_path)
    assert ("Generating kernels", 19, 20) in reports
    assert [done for step, done, _ in reports if step == "Building kernels"] == [0, 8, 16, 20]


def test_a_kernel_that_a_later_pass_has_changed_is_built_again(monkeypatch):
    monkeypatch.setattr(parallel, "_GROUP", 1)
    target, x = tvm_miopen_fix.target(), random(4)
    with parallel.building_ahead(target):
        with target:
            tvm.relax.get_default_pipeline(target)(module(lambda x: x + x, x.shape))
        other = module(lambda x: x + tvm.relax.const(1.0), x.shape)  # Its kernel is `add` too.
        executable = tvm.compile(other, target)
    assert_close(load(executable, tvm.rocm())(x), x + 1)


def test_a_failure_on_another_core_reaches_the_caller(tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError("No room for these kernels.")

    monkeypatch.setattr(codegen, "require_sound_shuffles", fail)
    before = set(threading.enumerate())
    with pytest.raises(Exception, match="No room for these kernels"):
        tvm_miopen_fix.compile_onnx(chain(20), tmp_path / "model.so")
    assert set(threading.enumerate()) <= before
    assert list(tmp_path.iterdir()) == []


def test_divisions_of_data_are_not_nested(tmp_path):
    """Each level would multiply the length of the lowered code, and take minutes at the third."""
    model = parse_model(
        """(float[n, 2, h, w] x) => (int64[] y) {
            a = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) b = Relu(a) y = NonZero(b)
        }"""
    )
    with tvm_miopen_fix.target() as target:
        script = tvm.relax.get_default_pipeline(target)(import_model(model, {}).module).script()
    assert "opaque_floordiv(" in script
    assert not re.search(r"opaque_floor\w+\(T\.opaque_floor", script)
    compare(model, [{"x": random_array(2, 2, 7, 10)}], tmp_path)
