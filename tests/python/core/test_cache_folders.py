"""MIOpen's cache is found wherever it is, and a full disk under it stops nothing."""

import ctypes
import os
import shutil
from pathlib import Path

import pytest

import tvm_miopen_fix as fix
from core.driver import Conv
from core.scenario import in_new_process
from support.processes import run
from tvm_miopen_fix import sim

KERNELS, DATABASES = "MIOPEN_CUSTOM_CACHE_DIR", "MIOPEN_USER_DB_PATH"
DEFAULT_FOLDERS = {KERNELS: None, DATABASES: None}
TUNING_DATABASE = "gfx1102_16.HIP.test.udb.txt"


@pytest.fixture(scope="module")
def preload(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "libother_machines.so"
    source = Path(__file__).with_name("other_machines.cc")
    run(["g++", "-std=c++17", "-fPIC", "-shared", source, "-o", library], on_host=True)
    return {"LD_PRELOAD": library}


def save(path):
    Conv().run().check()
    fix.save_plans(path)
    return sim.counters()["compiles"]


def load(path):
    fix.load_plans(path)
    Conv().run().check()
    return fix.stats()["finds"], sim.counters()["compiles"]


def build_folder():
    numbers = [ctypes.c_size_t() for _ in range(3)]
    ctypes.CDLL("libMIOpen.so.1").miopenGetVersion(*map(ctypes.byref, numbers))
    return "".join(f"{number.value}." for number in numbers)  # Debian's build has no fourth part.


def machine(layout, root):
    """The variables, and the folders in which MIOpen then keeps its kernels and its databases."""
    home, temporary = root / "home", root / "tmp"
    home.mkdir(parents=True)
    temporary.mkdir()
    env = DEFAULT_FOLDERS | {"HOME": home, "TMPDIR": temporary}
    if "no home" in layout:
        kernels = temporary / ".cache/miopen" / build_folder()
        return env | {"HOME": None}, kernels, temporary / ".config/miopen"
    if "network" in layout:
        env["NETWORK_FOLDER"] = home
        kernels, databases = temporary / ".cache/miopen", temporary / ".config/miopen"
    else:
        kernels, databases = env[KERNELS], env[DATABASES] = root / "kernels", root / "databases"
    if layout == "network":
        return env, temporary, temporary
    # What newer releases do. The simulator has none, so its MIOpen is sent to the same folders.
    kernels /= build_folder()
    env |= {f"MIOPEN_SEES_{KERNELS}": kernels, f"MIOPEN_SEES_{DATABASES}": databases}
    if "7.14" in layout:
        env["TVM_MIOPEN_SIM_HIP_VERSION"] = 71400000
    return env, kernels, databases


NEWER_LAYOUTS = ["chosen, between", "chosen, 7.14", "network, 7.14"]
ON_ROCM_7 = os.environ.get("TVM_MIOPEN_SIM_ROCM") != "6.4"


@pytest.mark.parametrize("layout", ["network", "no home", *NEWER_LAYOUTS * ON_ROCM_7])
def test_kernels_and_tuning_travel_between_the_folders_that_miopen_uses(layout, preload, tmp_path):
    plans = tmp_path / "model.plans"
    env, kernels, databases = machine(layout, tmp_path / "first")
    databases.mkdir(parents=True, exist_ok=True)
    (databases / TUNING_DATABASE).write_text("key=Solver:tuned\n")
    saving = in_new_process(save, plans, home=tmp_path, env=env | preload)
    assert saving.value > 0 and saving.warnings == []
    assert list(kernels.glob("*.ukdb"))

    env, _, databases = machine(layout, tmp_path / "second")
    loading = in_new_process(load, plans, home=tmp_path, env=env | preload)
    assert (loading.value, loading.warnings) == ([0, 0], [])
    assert (databases / TUNING_DATABASE).read_text() == "key=Solver:tuned\n"


def test_kernels_that_are_not_saved_or_not_installed_are_reported(preload, tmp_path):
    whole, bare, off = tmp_path / "whole", tmp_path / "bare", {"MIOPEN_DISABLE_CACHE": "On"}
    elsewhere = preload | {f"MIOPEN_SEES_{KERNELS}": tmp_path / "unknown"}
    in_new_process(save, whole, home=tmp_path)
    for function, plans, home, env, words in [
        (save, bare, tmp_path / "a", elsewhere, ["saved without kernels", str(tmp_path / "a")]),
        (save, bare, tmp_path, off, ["saved without kernels", "MIOPEN_DISABLE_CACHE"]),
        (load, bare, tmp_path / "b", {}, ["could not be installed", "saved without them"]),
        (load, whole, tmp_path / "c", off, ["could not be installed", "MIOPEN_DISABLE_CACHE"]),
    ]:
        (warning,) = in_new_process(function, plans, home=home, env=env).warnings
        assert all(word in warning for word in words), warning


def fill_the_disk():
    disk = Path(os.environ["SMALL_DISK"])
    (disk / "filler").touch()
    os.truncate(disk / "filler", shutil.disk_usage(disk).free)
    with pytest.raises(OSError, match="No space left"):
        (disk / "more").write_bytes(bytes(8192))


def run_while_the_disk_fills(when):
    if when == "later":
        Conv().run().check()
    fill_the_disk()
    Conv(stride=2, dtype="float16").run().check()
    return sim.counters()["compiles"]


@pytest.mark.parametrize(
    ("when", "with_temporary_files", "words"),
    [
        ("at the start", False, "No space left on device"),
        ("at the start", True, "so MIOpen uses /dev/shm/"),
        ("later", True, "has filled up"),
    ],
)
def test_a_full_disk_gives_one_warning(when, with_temporary_files, words, preload, tmp_path):
    env = preload | {"SMALL_DISK": tmp_path}
    if with_temporary_files:
        env["TMPDIR"] = tmp_path
    outcome = in_new_process(run_while_the_disk_fills, when, home=tmp_path, env=env)
    (warning,) = outcome.warnings
    assert words in warning and str(tmp_path) in warning
    assert outcome.value > 0 and "MIOpen(HIP): Error" not in outcome.log
