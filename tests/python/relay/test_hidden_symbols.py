"""A TVM built with HIDE_PRIVATE_SYMBOLS, where the stream must be asked for or cannot be had."""

from pathlib import Path

from support.processes import run_python

PROGRAM = """
    import ctypes, sys
    from pathlib import Path
    import load_tvm_rocm, pytest

    sys.meta_path[:] = [f for f in sys.meta_path if type(f).__module__ != "load_tvm_rocm"]
    import tvm
    ctypes.CDLL(str(Path(load_tvm_rocm.__file__).with_name("libtvm_rocm.so")), ctypes.RTLD_LOCAL)
    test, *removed = sys.argv[1:]
    for name in removed:
        tvm._ffi.registry.remove_global_func(name)
    sys.exit(pytest.main(["-s", test]))
"""
TESTS = Path(__file__).with_name("test_packed_functions.py")
WARNING = "hides its current stream"


def test_the_stream_comes_from_tvms_packed_function():
    result = run_python(PROGRAM, f"{TESTS}::test_the_stream_is_read_at_each_call")
    assert WARNING not in result.stderr


def test_without_that_function_the_default_stream_serves_with_one_warning():
    test = f"{TESTS}::test_the_stored_algorithm_is_ignored"
    assert run_python(PROGRAM, test, "runtime.get_rocm_stream").stderr.count(WARNING) == 1
