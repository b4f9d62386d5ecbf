"""Compares the kernels that two commits generate for the operator and kernel suites.

Each commit compiles its own suites with its own Python code. The exit status is 1 if any differ.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
RESULTS = REPOSITORY / "build/kernels"
INSTALLED = Path(sysconfig.get_path("platlib"), "tvm_miopen_fix")
# The environment and the architecture. These cover 32 and 64 lanes, and both layouts.
CONFIGURATIONS = {
    "relax-gfx1100": (".venv", "gfx1100"),
    "relax-gfx942": (".venv", "gfx942"),
    "relay-gfx1100": (".venv-relay", "gfx1100"),
}


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", REPOSITORY, *arguments])


def check_out(revision: str | None) -> Path:
    """Copies a commit, or else the working tree, to a folder. A commit's kernels are kept there."""
    if revision is None:
        folder = RESULTS / "working-tree"
        shutil.rmtree(folder, ignore_errors=True)
        for part in ("python", "tests"):
            shutil.copytree(REPOSITORY / part, folder / "source" / part, symlinks=True)
    else:
        folder = RESULTS / _git("rev-parse", "--short", f"{revision}^{{commit}}").decode().strip()
        if any(folder.glob("*/*.txt")):
            return folder
        (folder / "source").mkdir(parents=True, exist_ok=True)
        archive = _git("archive", revision, "python", "tests")
        subprocess.run(["tar", "-x", "-C", folder / "source"], input=archive, check=True)
    # The C++ libraries have no say in the kernels, so the installed ones serve every commit.
    for built in (INSTALLED / "lib", *INSTALLED.glob("*.so")):
        link = folder / "source/python/tvm_miopen_fix" / built.name
        link.unlink(missing_ok=True)
        link.symlink_to(built)
    return folder


def _write(folder: Path, configuration: str, pattern: str) -> None:
    environment, arch = CONFIGURATIONS[configuration]
    path = os.pathsep.join(str(folder / "source" / p) for p in ("python", "tests", "tests/python"))
    simulator = [Path(sys.executable).with_name("tvm-miopen"), "sim", "--arch", arch, "--"]
    writer = [REPOSITORY / environment / "bin/python", Path(__file__).with_name("write_kernels.py")]
    variables = ["env", f"PYTHONPATH={path}", "PYTHONHASHSEED=0", "TOPHUB_LOCATION=NONE"]
    arguments = [arch, folder / configuration, pattern]
    command = [*simulator, *variables, *writer, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)  # TVM warns a lot.
    if finished.returncode != 0:
        raise SystemExit(f"Cannot write the kernels of {folder.name}:\n{finished.stderr[-4000:]}")


def _read(folder: Path, configurations: list[str], pattern: str) -> dict[str, list[str]]:
    return {
        f"{configuration}/{file.stem}": file.read_text().splitlines(keepends=True)
        for configuration in configurations
        for file in (folder / configuration).iterdir()
        if re.search(pattern, file.stem)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", help="a commit")
    parser.add_argument("new", nargs="?", help="another commit (default: the working tree)")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases that match")
    parser.add_argument("--on", action="append", choices=CONFIGURATIONS, help="default: all")
    arguments = parser.parse_args()
    configurations = arguments.on or list(CONFIGURATIONS)

    folders = [check_out(revision) for revision in (arguments.old, arguments.new)]
    jobs = [(f, c, arguments.k) for f in dict.fromkeys(folders) for c in configurations]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: _write(*job), jobs))

    old, new = (_read(folder, configurations, arguments.k) for folder in folders)
    if not (cases := sorted(old.keys() | new.keys())):
        parser.error(f"no case matches {arguments.k!r}")
    changed = [case for case in cases if old.get(case) != new.get(case)]
    report = RESULTS / "kernels.diff"
    with report.open("w") as file:
        for case in changed:
            print(case, "is new" if case not in old else "differs" if case in new else "is gone")
            file.writelines(difflib.unified_diff(old.get(case, []), new.get(case, []), case, case))
    print(f"{len(changed)} of {len(cases)} cases differ." + f" See {report}." * bool(changed))
    return int(bool(changed))


if __name__ == "__main__":
    raise SystemExit(main())
