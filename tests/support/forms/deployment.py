"""Runs exported forms in a process that has never compiled, with MIOpen's log as the witness."""

import faulthandler
import pickle
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tvm

from tvm_miopen_fix import sim

from ..processes import run_python
from .generations import GENERATION

NEXT_FORM = "--- next form ---"


class Outcome(NamedTuple):
    first: np.ndarray  # From the call that searched.
    second: np.ndarray
    second_cost: dict  # What that call added to the simulator's counters.


def deploy(inputs_by_library, folder, environment):
    """Gives for each library its `Outcome`, or None if it failed, and what it logged."""
    environment = {"MIOPEN_ENABLE_LOGGING": "1", "MIOPEN_USER_DB_PATH": folder, **environment}
    waiting, results = dict(inputs_by_library), {}
    while waiting:  # A form that ends the process must not hide the results of those after it.
        (folder / "job").write_bytes(pickle.dumps(waiting))
        source = "from support.forms.deployment import run_job; run_job()"
        child = run_python(source, cwd=folder, env=environment, check=False)
        logs = child.stderr.split(NEXT_FORM)[1:]
        assert logs, child.stderr
        for library, log in zip(list(waiting), logs, strict=False):
            saved = folder / library.stem
            results[library] = pickle.loads(saved.read_bytes()) if saved.exists() else None, log
            del waiting[library]
    return results


def run_job():
    faulthandler.enable()
    for library, x in pickle.loads(Path("job").read_bytes()).items():
        print(NEXT_FORM, file=sys.stderr, flush=True)
        Path(library.stem).write_bytes(pickle.dumps(_run_twice(library, x)))


def _run_twice(library, x):
    infer = GENERATION.load(str(library), tvm.rocm())
    first = infer(x)
    before = sim.counters()
    second = infer(x)
    cost = {name: count - before[name] for name, count in sim.counters().items()}
    return Outcome(first, second, cost)
