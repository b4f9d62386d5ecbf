"""The packages of Debian sid that the simulator runs on."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from ..errors import SetupError
from .debian import Archive

# What the test suite last passed on. Sid keeps only its newest version, so this cannot be pinned.
TESTED_VERSIONS = {"libmiopen1": "6.4.3+dfsg-1+b1", "libamdhip64-dev": "6.4.3-5"}

_SERVED_BY_STAND_INS = ("libamdhip64-6", "librocblas4")
_NOT_NEEDED = r"libamdhip64|librocblas|libhiprtc|libclang|gcc-.*-base|libc-gconv"
_HEADER_PACKAGES = ("libmiopen-dev", "libamdhip64-dev", "librocblas-dev", "libhsa-runtime-dev")


def download(root: Path) -> None:
    """Makes the folder `root`, whole or not at all."""
    print("tvm-miopen sim: downloading MIOpen from Debian sid (once)", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        archive = Archive("sid", Path(scratch))
        miopen = archive.describe("libmiopen1")
        boost = check_servable(miopen["Version"], miopen["Depends"])
        versions = archive.with_dependencies(
            ["libmiopen1", "libopenblas0-serial", f"libboost-context{boost}.0"], _NOT_NEEDED
        )
        for package in (*_HEADER_PACKAGES, f"libboost{boost}-dev"):
            versions[package] = archive.describe(package)["Version"]
        staging = Path(scratch) / "root"
        archive.unpack(list(versions), staging)
        shutil.rmtree(staging / "usr/share")
        (staging / "versions.json").write_text(json.dumps(versions, indent=2, sort_keys=True))
        staging.rename(root)
    for package, tested in TESTED_VERSIONS.items():
        if versions[package] != tested:
            print(
                f"tvm-miopen sim: sid has {package} {versions[package]}; {tested} was tested",
                file=sys.stderr,
            )


def check_servable(version: str, depends: str) -> str:
    """Refuses a MIOpen that is built on other ROCm libraries, and gives its version of Boost."""
    needed = re.findall(r"(?:^|, )([\w.+-]+)", depends)
    if missing := [package for package in _SERVED_BY_STAND_INS if package not in needed]:
        raise cannot_serve(version, f"it is no longer built on {' and '.join(missing)}")
    boost = re.search(r"libboost-filesystem(\d+\.\d+)", depends)
    if not boost:
        raise cannot_serve(version, "it names no Boost release, whose fibres the simulator uses")
    return boost[1]


def cannot_serve(version: str, reason: str) -> SetupError:
    return SetupError(
        f"Debian sid has moved to MIOpen {version}, which the simulator cannot serve: {reason}. "
        f"It was tested with {TESTED_VERSIONS['libmiopen1']}. Update tvm-miopen-fix, or set "
        "TVM_MIOPEN_DEBIAN_MIRROR to a snapshot of Debian's archive that has the tested version."
    )
