"""Measures what this project controls: host time, searches, compiles, launches and bytes.

Run it with `make bench`. Launches do nothing here, so no figure is a GPU's time.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

HERE = Path(__file__).parent
REPORT = HERE.parent / "build/bench/overhead.json"
MIB = 1 << 20


def measure(*words, clean_machine=False, **variables):
    """One measurement, in a process with an empty find-db and an empty MIOpen kernel cache."""
    print("measuring", *words, *variables, file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        folders = ["MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"]
        folders += ["TVM_MIOPEN_SIM_KERNEL_CACHE"] * clean_machine
        env = os.environ | variables | {name: f"{scratch}/{name}" for name in folders}
        log = Path(scratch, "log")
        with log.open("w") as errors:
            command = [sys.executable, HERE / "measurements.py", *words]
            result = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=errors)
        if result.returncode != 0:
            sys.exit(log.read_text()[-4000:])
    return json.loads(result.stdout.splitlines()[-1])


def measure_all():
    results = measure("warm_call", "first", MIOPEN_DEBUG_CONV_GEMM="0")
    results["gemm"] = measure("warm_call", "first")
    results["dilated"] = measure("warm_call", "dilated")
    results["lookup"] = measure("lookup", MIOPEN_DEBUG_CONV_GEMM="0")
    results["kernels_per_convolution"] = measure("export")
    results["resnet50"] = measure("inference")
    results["first_result"] = {
        "upstream": measure("first_result", "upstream", clean_machine=True),
        "without_plans": measure("first_result", "ours", "save", clean_machine=True),
        "with_plans": measure("first_result", "ours", "load", clean_machine=True),
    }
    return results


def time_row(title, times, goal=None):
    ratio = times["upstream_us"] / times["ours_us"]
    cells = [f"{times[name]:,.2f} us" for name in ("ours_us", "upstream_us", "bare_us")]
    return title, *cells, f"{ratio:,.1f}x less", goal and f"{goal}x", goal and ratio >= goal


def rows(results):
    """Title, ours, TVM 0.19, bare MIOpen, result, goal, and whether it is met."""
    yield time_row(f"Warm call, {results['algorithm']}", results, 30)
    yield time_row(f"Warm call, {results['gemm']['algorithm']}", results["gemm"])
    yield time_row(f"Warm call, dilated, {results['dilated']['algorithm']}", results["dilated"])
    for plans, times in results["lookup"].items():
        ours, bare = times["ours_us"], times["bare_us"]
        cells = f"{ours:.2f} us", "", f"{bare:.2f} us", f"{ours / bare:.2f}x bare"
        yield f"Warm call among {int(plans):,} plans", *cells, None, None
    yield time_row("ResNet-50 inference", results["resnet50"], 10)

    upstream, cold, planned = results["first_result"].values()
    for title, run in (("without plans", cold), ("with plans", planned)):
        work = f"{run['finds']}, {run['compiles']}"
        theirs = f"every call, {upstream['compiles']}"
        goal = ("0, 0", work == "0, 0") if run is planned else (None, None)
        yield f"Finds, compiles {title}", work, theirs, "", "", *goal
    ratio = cold["seconds"] / planned["seconds"]
    theirs = f"{upstream['seconds']:.2f} s"
    yield "First result without plans", f"{cold['seconds']:.2f} s", theirs, "", "", None, None
    cells = f"{planned['seconds']:.2f} s", "", "", f"{ratio:.1f}x less"
    yield "First result with plans", *cells, "20x", ratio >= 20

    theirs, ours = results["kernels_per_convolution"].values()
    yield "TVM kernels per convolution", f"{ours:.2f}", f"{theirs:.2f}", "", "", "1", ours <= 1
    held, largest = cold["workspace_bytes"], cold["largest_winner_bytes"]
    goal = f"{largest / MIB:.2f} MiB"
    yield "Workspace held", f"{held / MIB:.2f} MiB", "", "", "", goal, held == largest
    cells = [f"{run['bytes_added'] / MIB:.2f} MiB" for run in (cold, upstream)]
    yield "Device memory added by running", *cells, "", "", None, None


def main():
    results = measure_all()
    REPORT.write_text(json.dumps(results, indent=2) + "\n")
    table = Table("", "ours", "TVM 0.19", "bare MIOpen", "result", "goal", "")
    table.title = "Host-side cost on the simulated GPU, with launches doing nothing"
    for *cells, met in rows(results):
        table.add_row(*cells, {True: "met", False: "MISSED", None: ""}[met])
    Console(width=130).print(table)
    print(f"Written to {REPORT}")


if __name__ == "__main__":
    main()
