"""A full disk is named with its path. /dev/full fails each write as such a disk does."""

import errno
import tempfile
from pathlib import Path

import pytest

from support.processes import run
from tvm_miopen_fix.support import full_disk
from tvm_miopen_fix.support.files import replacing
from tvm_miopen_fix.tvm_compat.errors import explaining_tvm_errors


def test_an_output_that_does_not_fit_is_named_and_the_old_one_stays(tmp_path, monkeypatch):
    output = tmp_path / "out.npz"
    output.write_text("old")
    monkeypatch.setattr(full_disk, "_free_bytes", lambda path: 0 if path == output else 1 << 30)
    with pytest.raises(OSError, match=rf"No space left.*{output}") as error, replacing(output):
        Path("/dev/full").write_text("new")
    assert error.value.errno == errno.ENOSPC and output.read_text() == "old"


def test_a_compiler_that_runs_out_of_room_names_the_temporary_folder():
    command = ["g++", "-E", "-xc++", "/dev/null", "-o", "/dev/full"]
    complaint = run(command, env={"LC_ALL": "C"}, on_host=True, check=False).stderr
    with pytest.raises(OSError, match="set TMPDIR") as error, explaining_tvm_errors("Cannot link"):
        raise RuntimeError(f"Compilation error:\n{complaint}")  # As TVM passes it on.
    assert error.value.filename == tempfile.gettempdir()
