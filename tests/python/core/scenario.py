"""Runs a function of a test module in a new process, where the core and MIOpen start afresh."""

from dataclasses import dataclass

from support.processes import cold_miopen, last_json, run_python

LOGGING = {"MIOPEN_ENABLE_LOGGING": "1"}
ONLY_GEMM = {"MIOPEN_DEBUG_CONV_DIRECT": "0"}
ONLY_DIRECT = {"MIOPEN_DEBUG_CONV_GEMM": "0"}

_CALL = """
import importlib, json, sys
module, name, *arguments = sys.argv[1:]
print(json.dumps(getattr(importlib.import_module(module), name)(*arguments)))
"""


@dataclass
class Outcome:
    value: object
    log: str

    @property
    def warnings(self):
        return [line for line in self.log.splitlines() if line.startswith("tvm-miopen: warning")]


def in_new_process(function, *arguments, home, env=None, **options):
    """The function gets its arguments as text, and returns JSON. MIOpen writes to `home`."""
    module = "core." + function.__module__.rpartition(".")[2]
    env = cold_miopen(home) | (env or {})
    result = run_python(_CALL, module, function.__name__, *arguments, env=env, **options)
    return Outcome(last_json(result), result.stderr)
