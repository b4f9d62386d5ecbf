"""Profiles a loaded model, whichever TVM is installed."""

import json
from dataclasses import asdict

from ...errors import SetupError
from ...library.signature import Shapes
from ...serving.session import Session
from ...tvm_compat.releases import RELAY, installed_generation
from . import ON_RELAX
from .calls import Call


def profile_calls(model: Session, shapes: Shapes, runs: int) -> list[Call]:
    """One for each distinct call, the costliest first. Each is timed `runs` times."""
    machine, manifest = model.machine, model.manifest
    with machine.explaining("Profiling failed"):
        module = machine.load_module(model.library)
        if installed_generation() is RELAY:
            from .on_relay import profile

            calls = profile(module, machine.device(manifest.device), runs)
        elif function := machine.function(ON_RELAX):
            inputs = [(spec.name, spec.dtype, list(shapes[spec.name])) for spec in manifest.inputs]
            notes = json.dumps(list(map(asdict, manifest.calls)))
            rows = json.loads(function(module, manifest.device, json.dumps(inputs), notes, runs))
            calls = [Call(**row) for row in rows]
        else:
            raise SetupError(f"--profile needs a newer tvm-miopen-fix on {machine.name}.")
    return sorted(calls, key=lambda call: -call.total_ms)
