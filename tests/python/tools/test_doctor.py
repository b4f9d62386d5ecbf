import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import tvm_miopen_fix
from support.doctor import line
from support.processes import TVM_MIOPEN, run
from tvm_miopen_fix.tools.doctor import host
from tvm_miopen_fix.tools.doctor.judging import compare
from tvm_miopen_fix.tools.doctor.speed import describe_contest


def test_reports_the_versions_and_devices_present():
    report = run([TVM_MIOPEN, "doctor"], sim_options=["--arch", "gfx90a", "--devices", "2"]).stdout
    assert "not about a GPU" in line(report, "Simulator")[1]
    assert "(Relax)" in line(report, "TVM")[1]
    assert re.match(r"\d\.\d, .*libamdhip64", line(report, "HIP")[1])
    assert re.match(r"3\.\d+\.\d+, .*libMIOpen", line(report, "MIOpen")[1])
    assert line(report, "GPU 1")[1].startswith("gfx90a")
    assert report.endswith("No problems found.\n")


def test_works_when_everything_is_missing(tmp_path):
    # An environment with this package and its plain dependencies, but no TVM and no ONNX.
    for entry in Path(tvm_miopen_fix.__file__).parents[1].iterdir():
        if not re.match(r"(apache_)?tvm(_ffi)?\b|onnx", entry.name):
            (tmp_path / entry.name).symlink_to(entry)
    nothing = {"PATH": "/nowhere", "HOME": "/dev/null/home", "HIP_VISIBLE_DEVICES": "-1"}
    nothing |= dict.fromkeys(["XDG_CACHE_HOME", "TVM_MIOPEN_CACHE_DIR", "MIOPEN_USER_DB_PATH"])
    run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], on_host=True)
    command = [tmp_path / "bare/bin/python", "-m", "tvm_miopen_fix", "doctor", "--self-test"]
    result = run(command, env=nothing | {"PYTHONPATH": tmp_path}, on_host=True, check=False)

    assert (result.returncode, result.stderr) == (1, "")
    status, text = line(result.stdout, "TVM")
    assert status == "FAIL" and "pip install 'tvm-miopen-fix[tvm]'" in text
    assert "tvm-miopen sim" in result.stdout
    assert "Set MIOPEN_USER_DB_PATH" in line(result.stdout, "MIOpen database")[1]
    assert "tvm-miopen setup" in line(result.stdout, "GPU linker")[1]
    assert "C++ compiler" not in result.stdout  # Only Relay needs one.
    assert "The self-test was not run" in result.stdout


def test_outlives_a_tvm_that_crashes_and_finds_no_gpu(tmp_path):
    (tmp_path / "tvm.py").write_text("import os\nos.abort()\n")
    result = run(
        [TVM_MIOPEN, "doctor"],
        env={"PYTHONPATH": tmp_path},
        sim_options=["--devices", "0"],
        check=False,
    )
    assert result.returncode == 1
    assert "died: Aborted" in line(result.stdout, "TVM")[1]
    assert [line(result.stdout, topic)[0] for topic in ("MIOpen", "GPU")] == ["ok", "FAIL"]


def test_an_invalid_setting_is_a_problem():
    result = run([TVM_MIOPEN, "doctor"], env={"TVM_MIOPEN_SEARCH": "thorough"}, check=False)
    assert result.returncode == 1
    assert "exhaustive" in result.stdout and "TVM_MIOPEN_SEARCH=thorough" in result.stdout


def test_device_nodes(tmp_path, monkeypatch):
    def statuses():
        return [(finding.status, finding.fix) for finding in host.check_driver(tmp_path)]

    assert "--device /dev/kfd" in statuses()[0][1]
    assert [finding.status for finding in host.check_driver(tmp_path, gpu_answers=True)] == ["note"]
    (tmp_path / "kfd").touch()
    assert [status for status, _ in statuses()] == ["ok", "FAIL"]
    (tmp_path / "dri").mkdir()
    (tmp_path / "dri/renderD128").touch()
    assert statuses() == [("ok", "")] * 2
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may open any file.
    assert re.search("usermod -aG|--group-add", statuses()[0][1])


@pytest.mark.parametrize(
    ("value", "status", "text"),
    [
        ("11.0.0", "note", "passes for a gfx1100"),
        ("9.0.10", "FAIL", "claims gfx90a, but the GPU is of the gfx11 family"),
        ("gfx1100", "FAIL", "not a version"),
    ],
)
def test_the_architecture_override(tmp_path, monkeypatch, value, status, text):
    for node, version in enumerate((0, 110002)):  # The CPU is a node too.
        (tmp_path / f"nodes/{node}").mkdir(parents=True)
        (tmp_path / f"nodes/{node}/properties").write_text(f"gfx_target_version {version}\n")
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", value)
    (finding,) = host.check_override(tmp_path)
    assert finding.status == status and text in finding.detail


def test_the_self_test_fails_on_a_gpu_that_computes_nothing():
    result = run([TVM_MIOPEN, "doctor", "--self-test"], sim_options=["--no-launch"], check=False)
    assert result.returncode == 1
    self_test = result.stdout.partition("Self-test")[2]
    assert "\nok" not in self_test
    assert "wrong result" in line(self_test, "3x3")[1]
    for topic in ("grouped float16", "export and reload", "sum", "float16 instance norm"):
        assert "wrong result" in line(self_test, topic)[1]
    for topic in ("own 3x3", "own product", "own into a Concat", "time of 1x1, float32"):
        assert "wrong result" in line(self_test, topic)[1]


def contest(*candidates):
    rows = [dict(zip(("name", "time_ms", "note"), each, strict=True)) for each in candidates]
    return describe_contest("time", {"name": "conv2d", "candidates": rows})


def test_a_contest_shows_our_best_tiling_also_where_it_lost():
    found = contest(("a", 3, ""), ("b", 2, ""), ("c", None, "far behind"), ("MIOpen", 1, ""))
    assert found.status == "ok" and found.detail.endswith("conv2d, tiling b")
    assert found.detail.startswith("ours 2.0000 ms, MIOpen with the epilogue 1.0000 ms")


def test_a_tiling_that_fails_its_check_is_a_problem_though_another_wins():
    found = contest(("a", 1, "output 7 is 3"), ("b", 2, ""), ("MIOpen", 3, ""))
    assert (found.status, found.detail) == ("FAIL", "our tiling a is wrong: output 7 is 3")


def test_a_contest_says_why_miopen_has_no_time():
    found = contest(("a", 1, ""), ("MIOpen", None, "no solver"))
    assert found.status == "note" and re.search("not timed.*no solver", found.detail, re.DOTALL)


@pytest.mark.parametrize("wrong", [4.01, np.nan])
def test_the_self_test_notices_one_wrong_value(wrong):
    with pytest.raises(ValueError, match="wrong result"):
        compare(np.array([1, wrong]), np.array([1.0, 4.0]), 1e-4)
