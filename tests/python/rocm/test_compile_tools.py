import pytest

from tvm_miopen_fix.cli import main
from tvm_miopen_fix.errors import SetupError
from tvm_miopen_fix.rocm import compile_tools, libraries
from tvm_miopen_fix.tvm_compat import llvm

# The start of ROCm 6.4's ocml.bc, which LLVM 19.1.7 wrote.
BITCODE_HEAD = bytes.fromhex("4243c0de3514000005000000620c30244a59be66ddfbb5bf0b51804c01000000")


@pytest.fixture
def rocm(tmp_path, monkeypatch):
    """A machine with nothing on it, and the empty folder that its ROCM_PATH names."""
    monkeypatch.setenv("TVM_MIOPEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "my rocm"))
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setattr(libraries, "_SYSTEM_ROOT", tmp_path)
    return tmp_path / "my rocm"


def place(path, banner=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{banner}'\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("require", [compile_tools.require_linker, compile_tools.require_bitcode])
def test_missing_tool_names_the_command(rocm, require):
    with pytest.raises(SetupError, match="Run `tvm-miopen setup`"):
        require()


def test_tools_of_a_rocm_installation_are_found_and_nothing_is_downloaded(rocm, capsys):
    linker = place(rocm / "llvm/bin/ld.lld", "AMD LLD 17.0.0 (compatible with GNU linkers)")
    bitcode = place(rocm / "amdgcn/bitcode/ocml.bc")
    assert main(["setup"]) == 0
    assert capsys.readouterr().out == f"Linker:         {linker}\nDevice bitcode: {bitcode}\n"


def test_linker_too_old_for_the_format_is_passed_over(rocm, tmp_path, monkeypatch):
    place(tmp_path / "bin/ld.lld", "Debian LLD 14.0.6")
    versioned = place(tmp_path / "bin/ld.lld-15", "Debian LLD 15.0.6")
    assert compile_tools.find_linker() == versioned
    monkeypatch.setenv("TVM_MIOPEN_CODE_OBJECT_VERSION", "6")
    assert compile_tools.find_linker() is None


def test_bitcode_that_tvms_llvm_cannot_read_is_passed_over_or_named(rocm, tmp_path):
    damaged = place(rocm / "amdgcn/bitcode/ocml.bc")
    sound = place(tmp_path / "opt/rocm/amdgcn/bitcode/ocml.bc")
    sound.write_bytes(BITCODE_HEAD)
    assert compile_tools.require_bitcode(19) == sound
    with pytest.raises(SetupError, match="tvm-miopen setup --force") as error:
        compile_tools.require_bitcode(18)
    assert f"{damaged} is not LLVM bitcode" in str(error.value)
    assert f"{sound} was written by LLVM 19, but TVM has LLVM 18" in str(error.value)


def test_bitcode_that_relay_chose_itself_is_checked_too(tmp_path):
    sound = tmp_path / "ockl.bc"
    sound.write_bytes(BITCODE_HEAD)
    llvm.require_readable([str(sound)])
    with pytest.raises(SetupError, match=r"ocml\.bc is not LLVM bitcode. Set ROCM_PATH"):
        llvm.require_readable([str(sound), str(place(tmp_path / "ocml.bc"))])


def test_invalid_format_version_names_the_valid_ones(monkeypatch):
    monkeypatch.setenv("TVM_MIOPEN_CODE_OBJECT_VERSION", "4")
    with pytest.raises(ValueError, match="must be 5 or 6"):
        compile_tools.code_object_version()


def test_failed_download_keeps_the_old_tools(rocm, tmp_path, monkeypatch, capsys):
    old = place(compile_tools.tools_dir() / "bin/ld.lld", "LLD 19.1.0")
    monkeypatch.setattr(compile_tools, "_CHANNEL", (tmp_path / "no channel").as_uri())
    assert main(["setup", "--force"]) == 1
    assert "Could not get the compile tools" in capsys.readouterr().err
    assert compile_tools.find_linker() == old
    assert not list(compile_tools.tools_dir().parent.glob("download-*"))
