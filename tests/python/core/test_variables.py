"""A misspelt TVM_MIOPEN_ variable gets a warning that names the right one."""

import re

from support.processes import REPOSITORY, run, run_python

STATS = "import tvm_miopen_fix as fix; fix.stats(); fix.stats()"


def warnings(result):
    return re.findall(r"warning: (\w+) is ignored.* Did you mean (\w+)\?", result.stderr)


def test_each_is_named_once_with_the_nearest():
    meant = {
        "TVM_MIOPEN_SERACH": "TVM_MIOPEN_SEARCH",
        "TVM_MIOPEN_PLAN": "TVM_MIOPEN_PLANS",
        "tvm_miopen_cache_dir": "TVM_MIOPEN_CACHE_DIR",
    }
    result = run_python(STATS, env=dict.fromkeys(meant, "1"))
    assert sorted(warnings(result)) == sorted(meant.items())


def test_one_that_the_program_sets_before_its_first_call_is_named_too():
    source = f"import os, tvm; os.environ['TVM_MIOPEN_MAXPLANS'] = '1'; {STATS}"
    assert warnings(run_python(source)) == [("TVM_MIOPEN_MAXPLANS", "TVM_MIOPEN_MAX_PLANS")]


def test_a_process_that_only_compiles_names_it():
    source = "import tvm_miopen_fix as fix; fix.target('gfx1100')"
    result = run_python(source, env={"TVM_MIOPEN_CODE_OBJECT": "5"}, on_host=True)
    assert warnings(result) == [("TVM_MIOPEN_CODE_OBJECT", "TVM_MIOPEN_CODE_OBJECT_VERSION")]


def test_the_simulator_names_its_own():
    result = run(["true"], env={"TVM_MIOPEN_SIM_ROCN": "6.4"}, sim_options=[])
    assert warnings(result) == [("TVM_MIOPEN_SIM_ROCN", "TVM_MIOPEN_SIM_ROCM")]


def test_every_variable_that_is_read_is_known():
    sources = [*REPOSITORY.glob("python/**/*.py"), *REPOSITORY.glob("src/**/*.cc")]
    names = {
        name: set(re.findall(r'"(TVM_MIOPEN_(?!SIM_)[A-Z_]+)"', name.read_text()))
        for name in sources
    }
    known = names.pop(REPOSITORY / "src/core/support/variables.cc")
    assert set().union(*names.values()) == known
