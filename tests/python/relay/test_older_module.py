"""A TVM that was built with the CMake module of an older release."""

from support.processes import run_python

PROGRAM = """
    import tvm
    tvm.register_func("tvm_miopen_fix.conv.forward", lambda: None)  # And no function for streams.
    import tvm_miopen_fix
    tvm_miopen_fix.target("gfx1100")
"""


def test_it_gets_one_error_that_says_to_build_it_again():
    last_line = run_python(PROGRAM, check=False).stderr.splitlines()[-1]
    assert "SetupError" in last_line and "older tvm-miopen-fix. Build it again" in last_line
