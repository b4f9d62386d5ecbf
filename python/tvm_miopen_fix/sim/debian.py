"""Unpacks Debian packages into a folder, without root and without touching the host's apt."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import SetupError

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# Proxies, and whether the mirror may be an old snapshot.
_HOST_SETTINGS = [f"Acquire::{key}" for key in ("http", "https", "Check-Valid-Until", "Check-Date")]


class Archive:
    """One suite of Debian's archive. Creating it downloads the signed index into `folder`."""

    def __init__(self, suite: str, folder: Path) -> None:
        if not (shutil.which("apt-get") and _KEYRING.exists()):
            raise SetupError(
                "Debian's packages are fetched with apt and checked with Debian's keys. Install "
                "`apt` and `debian-archive-keyring`, or use a Debian container."
            )
        self._folder = folder
        for part in ("lists/partial", "cache", "debs", "empty"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(
            f"deb [arch=amd64 signed-by={_KEYRING}] {_mirror()} {suite} main\n"
        )
        self._apt("apt-get", "update", "--error-on=any")

    def describe(self, package: str) -> dict[str, str]:
        """The package's fields in the index, such as Version and Depends."""
        record = self._apt("apt-cache", "show", "--no-all-versions", package)
        fields = dict(re.findall(r"^([\w-]+): (.*)$", record, re.MULTILINE))
        if not fields:
            raise SetupError(f"Debian has no package {package} any more. Update tvm-miopen-fix.")
        return fields

    def with_dependencies(self, packages: Iterable[str], skip: str) -> dict[str, str]:
        """Versions of the packages and all they need, but for names that match `skip`."""
        versions: dict[str, str] = {}
        waiting = list(packages)
        while waiting:
            package = waiting.pop()
            if package not in versions and not re.match(skip, package):
                fields = self.describe(package)
                versions[package] = fields["Version"]
                waiting += re.findall(r"(?:^|, )([\w.+-]+)", fields.get("Depends", ""))
        return versions

    def unpack(self, packages: Sequence[str], root: Path) -> None:
        self._apt("apt-get", "download", *packages)
        root.mkdir(parents=True, exist_ok=True)
        for package in packages:
            for file in (self._folder / "debs").glob(f"{package}_*.deb"):
                subprocess.run(["dpkg-deb", "--extract", file, root], check=True)

    def _apt(self, program: str, *arguments: str) -> str:
        # Read before all else, so that the host's hooks never run; only its network settings stay.
        network = _output(["apt-config", "dump", "--no-empty", *_HOST_SETTINGS])
        folders = {
            "Dir::Etc::Parts": "empty",
            "Dir::Etc::Main": "status",
            "Dir::Etc::SourceList": "sources.list",
            "Dir::Etc::SourceParts": "empty",
            "Dir::Etc::Preferences": "status",
            "Dir::Etc::PreferencesParts": "empty",
            "Dir::State::Lists": "lists",
            "Dir::State::Status": "status",
            "Dir::Cache": "cache",
        }
        settings = self._folder / "apt.conf"
        settings.write_text(
            "".join(f'{key} "{self._folder / name}";\n' for key, name in folders.items())
            + 'Acquire::Languages "none"; Acquire::Retries "3"; APT::Architecture "amd64";\n'
            + network
        )
        return _output([program, *arguments], self._folder / "debs", APT_CONFIG=str(settings))


def _mirror() -> str:
    if chosen := os.environ.get("TVM_MIOPEN_DEBIAN_MIRROR", "").strip():
        return chosen
    sources = _output(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(COMPONENT) $(REPO_URI)"]
    )
    if found := re.search(r"^main (\S+/debian(?:\.list)?/)$", sources, re.MULTILINE):
        return found[1]
    raise SetupError(
        "This machine's apt settings name no Debian mirror. Set TVM_MIOPEN_DEBIAN_MIRROR to one "
        "from Debian's list of mirrors."
    )


def _output(command: Sequence[str], folder: Path | None = None, **variables: str) -> str:
    environment = {**os.environ, "LC_ALL": "C", **variables}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise SetupError(
            f"`{' '.join(command)}` failed:\n{result.stderr.strip()}\n"
            "Check the network, or name another mirror in TVM_MIOPEN_DEBIAN_MIRROR."
        )
    return result.stdout
