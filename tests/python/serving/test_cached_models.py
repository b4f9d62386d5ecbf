"""`Session` of an ONNX model: what makes it compile, and what it does with a poor folder."""

import os
import shutil
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tvm

from support.cached_models import FOLDER, LIMIT, X, compiles, counting_compiles, scaling
from support.onnx_models import parse_model
from support.processes import last_json, run_python
from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.compiler.cache.folder import opening_cache
from tvm_miopen_fix.frontend.operators.operation import Operation
from tvm_miopen_fix.support.paths import PACKAGE_DIR
from tvm_miopen_fix.support.progress import watching

PRELUDE = "from support.cached_models import *\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER, str(tmp_path / "cache"))
    return tmp_path / "cache"


def kinds(cache):
    return sorted(path.suffix for path in cache.iterdir())


def test_the_content_is_the_key_in_every_form(cache, tmp_path, capfd):
    file, other = tmp_path / "model.onnx", tmp_path / "no suffix"
    onnx.save(scaling(2), file)
    other.write_bytes(file.read_bytes())
    assert compiles(file, 2) == 1
    capfd.readouterr()
    forms = (file, str(other), file.read_bytes(), bytearray(file.read_bytes()), scaling(2))
    assert [compiles(form, 2) for form in forms] == [0] * 5
    assert compiles(file, 2, fp16=False, shapes=None, kernels="auto") == 0
    assert capfd.readouterr().err == ""

    before = file.stat()
    onnx.save(scaling(3), file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiles(file, 3) == 1
    assert compiles(file, 3, fp16=True) == 1
    assert kinds(cache) == [".plans", ".so", ".so", ".so"]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cache, *cache.iterdir())} == {0}


def test_external_weights_are_in_the_key_and_their_folder_is_not(tmp_path):
    def save(folder, factor):
        (tmp_path / folder).mkdir()
        file = tmp_path / folder / "model.onnx"
        onnx.save(scaling(factor), file, save_as_external_data=True, location="w", size_threshold=0)
        return file

    first, same, other = save("first", 2), save("same", 2), save("other", 3)
    assert first.read_bytes() == other.read_bytes()
    assert [compiles(first, 2), compiles(same, 2), compiles(other, 3)] == [1, 0, 1]


def test_shapes_are_in_the_key():
    model = parse_model("(float[N] x) => (float[N] y) { y = Neg(x) }")
    for size in (2, 3):
        with Session(model, shapes={"x": np.array([size])}) as session:
            assert session.inputs[0].shape == (size,)


def test_each_gpu_gets_the_code_of_its_own_architecture():
    source = """
print([compiles(scaling(2), 2, device=device) for device in (1, 0, 2)])
print([Session(scaling(2), device).manifest.architecture for device in (0, 1)])
"""
    result = run_python(PRELUDE + source, sim_options=["--arch", "gfx1030,gfx942,gfx942"])
    assert result.stdout.splitlines() == ["[1, 1, 0]", "['gfx1030', 'gfx942']"]
    assert "was chosen" not in result.stderr


def test_another_build_of_the_package_or_of_tvm_compiles_again(tmp_path, monkeypatch):
    assert compiles(scaling(2), 2) == 1
    copy = tmp_path / "site" / PACKAGE_DIR.name
    shutil.copytree(PACKAGE_DIR, copy)
    source = f"import sys; sys.path.insert(0, {str(copy.parent)!r})\n{PRELUDE}"
    source += "print(compiles(scaling(2), 2))"
    assert last_json(run_python(source)) == 0
    with (copy / "errors.py").open("a") as file:
        file.write("# Another commit.\n")
    assert last_json(run_python(source)) == 1

    monkeypatch.setattr("tvm.__version__", tvm.__version__ + "+local")
    assert compiles(scaling(2), 2) == 1


def test_a_model_that_changes_during_its_compile_poisons_no_entry(tmp_path):
    file = tmp_path / "model.onnx"
    onnx.save(scaling(2), file, save_as_external_data=True, location="w", size_threshold=0)
    weights, old = tmp_path / "w", (tmp_path / "w").read_bytes()
    changes = [(X * 0 + 3).tobytes()]

    # The weights are hashed before the first step, and read after it.
    with watching(lambda *_: changes and weights.write_bytes(changes.pop())):
        assert compiles(file, 3) == 2
    weights.write_bytes(old)
    assert compiles(file, 2) == 1


def test_a_damaged_entry_is_replaced(cache):
    compiles(scaling(2), 2)
    (entry,) = cache.glob("*.so")
    whole = entry.read_bytes()
    flipped = whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]
    for damaged in (b"", whole[: len(whole) // 2], flipped, b"\1" * len(whole)):
        entry.write_bytes(damaged)
        assert [compiles(scaling(2), 2), compiles(scaling(2), 2)] == [1, 0]


def test_one_of_several_threads_compiles_and_the_others_say_that_they_wait(capfd):
    together = threading.Barrier(3)

    def open_and_run(_):
        together.wait()
        with Session(scaling(2)) as session:
            return session.run({"x": X})["y"]

    with counting_compiles() as started, ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(open_and_run, range(3))), [X * 2] * 3)
    assert len(started) == 1
    assert capfd.readouterr().err.count("waiting for another process or thread") == 2


def test_one_of_several_processes_compiles_even_after_one_was_killed(cache, tmp_path):
    killed = """
import os
from tvm_miopen_fix.support.progress import watching
with watching(lambda step, *_: step == "Writing the library" and os.kill(os.getpid(), 9)):
    compiles(scaling(2), 2)
"""
    result = run_python(PRELUDE + killed, env={"TMPDIR": tmp_path}, check=False)
    assert result.returncode == -signal.SIGKILL and kinds(cache) == [".lock"]
    (cache / f"{'0' * 64}.draft").write_text("What a kill during the copy leaves.")

    source = PRELUDE + "print(compiles(scaling(2), 2))"
    with ThreadPoolExecutor(3) as pool:
        assert sorted(map(last_json, pool.map(run_python, [source] * 3))) == [0, 0, 1]
    assert kinds(cache) == [".plans", ".so"]


def test_the_entry_that_was_used_longest_ago_goes_first(cache, monkeypatch):
    compiles(scaling(2), 2)
    (entry,) = cache.glob("*.so")
    monkeypatch.setenv(LIMIT, str(entry.stat().st_size * 5 // 2))
    foreign = cache / "notes.so"
    foreign.write_bytes(bytes(1 << 20))
    os.utime(foreign, (0, 0))
    assert [compiles(scaling(n), n) for n in (3, 2, 4, 2, 4, 3)] == [1, 0, 1, 0, 0, 1]
    assert len(list(cache.glob("*.so"))) == 3 and foreign.exists()


def test_an_entry_that_is_being_read_outlives_its_eviction(cache):
    compiles(scaling(2), 2)
    (entry,) = cache.glob("*.so")
    whole = entry.read_bytes()
    with opening_cache() as folder, folder.reading(entry.name) as reading:
        folder.trim(room=1 << 60)
        assert not entry.exists() and reading.read_bytes() == whole


def test_a_limit_that_is_too_small_or_0_only_costs_time(cache, monkeypatch, caplog):
    monkeypatch.setenv(LIMIT, "0")
    assert compiles(scaling(2), 2) == 1 and not cache.exists() and LIMIT not in caplog.text
    monkeypatch.setenv(LIMIT, "1kB")
    assert compiles(scaling(2), 2) == 1 and ".so" not in kinds(cache) and LIMIT in caplog.text
    monkeypatch.setenv(LIMIT, "lots")
    with pytest.raises(ValueError, match=f"{LIMIT} is 'lots', but must be a size"):
        Session(scaling(2))


def test_code_that_another_user_can_write_is_not_loaded(cache, caplog):
    compiles(scaling(2), 2)
    (entry,) = cache.glob("*.so")
    entry.chmod(0o666)
    assert compiles(scaling(2), 2) == 1 and stat.S_IMODE(entry.stat().st_mode) == 0o600
    cache.chmod(0o770)
    assert compiles(scaling(2), 2) == 1
    assert f"Another user can write to {cache}" in caplog.text


def test_a_read_only_cache_or_home_and_a_full_disk_only_cost_time(cache, tmp_path):
    compiles(scaling(2), 2)
    cache.chmod(0o500)
    (tmp_path / "home").mkdir(0o500)
    source = f"""
import os, pathlib, resource
from tvm_miopen_fix.compiler.cache.folder import opening_cache
obey_permissions()
counts = [compiles(scaling(n), n) for n in (2, 3, 3)]
del os.environ[FOLDER]
os.environ["TVM_MIOPEN_CACHE_DIR"] = "{tmp_path}/home/.cache"
print([*counts, compiles(scaling(2), 2)], flush=True)

os.environ[FOLDER] = "{tmp_path}/full"
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # Writes fail half way, as on a full disk.
with opening_cache() as folder:
    folder.store("a" * 64 + ".so", next(pathlib.Path("{cache}").glob("*.so")))
"""
    result = run_python(PRELUDE + source)
    assert last_json(result) == [0, 1, 1, 1]
    assert kinds(cache) == [".plans", ".so"] and kinds(tmp_path / "full") == []


def test_a_refusal_is_remembered_until_its_file_is_removed_or_damaged(cache):
    model = parse_model("(float[4] x) => (float[4] y) { y = NoSuchOperator(x) }")

    def refusal():
        with counting_compiles() as started, pytest.raises(ValueError, match="NoSuchOp") as raised:
            Session(model)
        return len(started), str(raised.value)

    assert refusal()[0] == 1
    (entry,) = cache.glob("*.refusal")
    count, message = refusal()
    assert count == 0 and f"remove {entry}" in message
    entry.unlink()
    assert refusal()[0] == 1
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [refusal()[0] for _ in range(2)] == [1, 0]


class TimeLimitError(Exception):
    """What a program's handler of SIGALRM raises, wherever the compile happens to be."""


@pytest.mark.parametrize("trouble", [TimeLimitError(), RuntimeError("std::bad_alloc")], ids=repr)
def test_the_trouble_of_one_start_is_no_refusal(trouble, monkeypatch):
    def interrupted(*_):
        raise trouble

    with monkeypatch.context() as patch, pytest.raises(ValueError, match="cannot be converted"):
        patch.setattr(Operation, "input", interrupted)
        Session(scaling(2))
    assert compiles(scaling(2), 2) == 1


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        ("missing.onnx", {}, ValueError, "missing.onnx does not exist"),
        (__file__, {}, ValueError, "is not an ONNX model"),
        (b"junk", {}, ValueError, "is not an ONNX model"),
        (7, {}, ValueError, "The model is a int"),
        (scaling(2), {"arch": "gfx90a"}, TypeError, "no option 'arch'"),
        (scaling(2), {"layout": "diagonal"}, ValueError, "layout is 'diagonal'"),
        (scaling(2), {"device": 7}, ValueError, "There is no GPU 7"),
        (scaling(2), {"plans": "missing.plans"}, ValueError, "missing.plans does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " in value else "",
)
def test_bad_input_is_named_and_nothing_is_kept(cache, model, options, error, message):
    with pytest.raises(error, match=message):
        Session(model, **options)
    assert list(cache.glob("*")) == []


def test_a_worker_compiles_after_the_main_thread_has_returned():
    source = """
import threading
def work():
    threading.main_thread().join()
    print(compiles(scaling(2), 2))
threading.Thread(target=work).start()
"""
    assert last_json(run_python(PRELUDE + source)) == 1


def test_a_library_takes_no_options(tmp_path):
    compile_onnx(scaling(2), tmp_path / "model.so")
    with pytest.raises(ValueError, match="compiled already, so fp16 cannot apply"):
        Session(tmp_path / "model.so", fp16=True)
