"""Compares how long a commit and the working tree take to compile RapidOCR's three models.

One process compiles all three for a real GPU, with default options. The two sides take turns.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from compare_kernels import REPOSITORY, check_out

_COMPILE = """
import sys, tvm_miopen_fix
for model in sys.argv[2:]:
    tvm_miopen_fix.compile_onnx(model, model + ".so", arch=sys.argv[1])
"""


def _seconds(source: Path, arch: str, models: list[str]) -> tuple[float, float]:
    """Returns the wall time and the CPU time."""
    environment = {**os.environ, "PYTHONPATH": str(source / "source/python")}
    start, before = time.perf_counter(), os.times()
    command = [sys.executable, "-c", _COMPILE, arch, *models]
    subprocess.run(command, env=environment, check=True, stderr=subprocess.PIPE)  # TVM warns a lot.
    after = os.times()
    cpu = after.children_user + after.children_system
    return time.perf_counter() - start, cpu - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", help="a commit")
    parser.add_argument("--arch", default="gfx1100")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    sources = {arguments.old: check_out(arguments.old), "The working tree": check_out(None)}
    for source in sources.values():  # As pip does when it installs a package.
        compileall.compile_dir(source / "source/python", quiet=1)
    walls: dict[str, list[float]] = {name: [] for name in sources}
    (wheel,) = REPOSITORY.glob("build/real-models/rapidocr*.whl")
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        models = [archive.extract(n, folder) for n in archive.namelist() if n.endswith(".onnx")]
        for _ in range(arguments.rounds):
            for name, source in sources.items():
                wall, cpu = _seconds(source, arguments.arch, models)
                walls[name].append(wall)
                print(f"{name}: {wall:.1f} s, and {cpu:.1f} s of CPU time", flush=True)
    old, new = map(statistics.median, walls.values())
    print(f"The working tree takes {new / old:.2f} times as long, by the medians.")


if __name__ == "__main__":
    main()
