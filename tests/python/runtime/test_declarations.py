from pathlib import Path

from support.processes import REPOSITORY, TVM_MIOPEN, run


def test_declarations_agree_with_rocms_headers():
    prefix = run([TVM_MIOPEN, "sim", "--prefix"], on_host=True).stdout.strip()
    includes = [f"-I{REPOSITORY}/src", f"-isystem{prefix}/include"]
    options = [
        "-std=c++17",
        "-fsyntax-only",
        "-D__HIP_PLATFORM_AMD__",
        "-D__HIP_DISABLE_CPP_FUNCTIONS__",
    ]
    source = Path(__file__).with_name("declarations.cc")
    result = run(["g++", *options, *includes, source], on_host=True, check=False)
    assert result.returncode == 0, result.stderr
