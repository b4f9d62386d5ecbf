"""Relay TVM compiles with a ROCm that its own search does not know."""

from pathlib import Path

import pytest
from tvm.contrib import rocm

from tvm_miopen_fix.relay import tool_search
from tvm_miopen_fix.rocm import compile_tools

SWITCHES = ("daz_opt", "correctly_rounded_sqrt", "finite_only", "unsafe_math", "wavefrontsize64")
NAMES = ["ocml", "oclc_abi_version_500"]
NAMES += [f"oclc_{switch}_{state}" for switch in SWITCHES for state in ("on", "off")]


def write_bitcode(folder, content=b"BC\xc0\xde"):
    folder.mkdir(parents=True)
    for name in NAMES:
        (folder / f"{name}.bc").write_bytes(content)


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_tools, "_prefixes", lambda: [tmp_path / "wheel"])
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    return tmp_path / "wheel/lib/llvm"


@pytest.mark.parametrize("tvms_own", ["missing", "damaged", "sound"])
def test_bitcode_comes_from_a_wheel_unless_tvm_finds_its_own(tvms_own, wheel, tmp_path):
    ours, theirs = wheel / "amdgcn/bitcode", tmp_path / "rocm/amdgcn/bitcode"
    write_bitcode(ours)
    if tvms_own == "damaged":
        write_bitcode(theirs, b"cut short")
    elif tvms_own == "sound":
        write_bitcode(theirs)
    files = tool_search.bitcode_files(rocm.callback_rocm_bitcode_path)
    assert {Path(file).parent for file in files} == {theirs if tvms_own == "sound" else ours}


def test_the_linker_comes_from_a_wheel(wheel, monkeypatch):
    linker = wheel / "bin/ld.lld"
    linker.parent.mkdir(parents=True)
    linker.write_text('#!/bin/sh\n[ "$1" = --version ] && echo LLD 20 || printf linked > "$5"\n')
    linker.chmod(0o755)
    monkeypatch.setattr(rocm.utils, "which", lambda _: None)
    assert bytes(rocm.callback_rocm_link(bytearray(b"object"))) == b"linked"
