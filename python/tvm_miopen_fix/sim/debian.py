"""Unpacks Debian packages into a folder, without root and without touching the host's apt."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import SetupError

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_TRUST = f"signed-by={_KEYRING}"
# Proxies, and whether the mirror may be an old snapshot.
_HOST_SETTINGS = [f"Acquire::{key}" for key in ("http", "https", "Check-Valid-Until", "Check-Date")]


@dataclass(frozen=True)
class Package:
    """One version of a package in the index."""

    name: str
    version: str
    depends: str

    def needs(self) -> dict[str, str]:
        """The lowest version of each dependency, or "". Of alternatives, only the first."""
        return dict(re.findall(r"(?:^|, )([\w.+-]+)(?: \(>?= ([^)]+)\))?", self.depends))

    def is_at_least(self, version: str) -> bool:
        comparison = ["dpkg", "--compare-versions", self.version, "ge", version]
        return subprocess.run(comparison).returncode == 0


class Archive:
    """Suites of Debian's archive. Creating it downloads the signed index of one into `folder`."""

    def __init__(self, suite: str, folder: Path) -> None:
        if not (shutil.which("apt-get") and _KEYRING.exists()):
            raise SetupError(
                "Debian's packages are fetched with apt and checked with Debian's keys. Install "
                "`apt` and `debian-archive-keyring`, or use a Debian container."
            )
        self._folder = folder
        self._suites = [suite]
        for part in ("lists/partial", "cache", "debs", "empty"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / "status").touch()
        self._update(self._suites)

    def add_suite_if_present(self, suite: str) -> None:
        """Adds the suite's packages, unless the mirror does not carry it."""
        try:
            self._update([*self._suites, suite])
            self._suites.append(suite)
        except SetupError as failure:
            if "does not have a Release file" not in str(failure):
                raise
            self._update(self._suites)

    def versions(self, name: str, *, required: bool = True) -> list[Package]:
        """The package's versions, the oldest first: sid's comes before experimental's."""
        listed = self._apt("apt-cache", "pkgnames", name).split()
        records = self._apt("apt-cache", "show", name).split("\n\n") if name in listed else []
        fields = [dict(re.findall(r"^([\w-]+): (.*)$", record, re.M)) for record in records]
        found = [Package(name, one["Version"], one.get("Depends", "")) for one in fields if one]
        if required and not found:
            raise SetupError(f"Debian has no package {name} any more. Update tvm-miopen-fix.")
        return found[::-1]

    def find(self, name: str, at_least: str = "") -> Package:
        """The oldest version that will do."""
        for package in self.versions(name):
            if not at_least or package.is_at_least(at_least):
                return package
        raise SetupError(f"The Debian mirror lacks {name} {at_least}. Try again later, or another.")

    def with_dependencies(self, packages: Iterable[Package], skip: str) -> list[Package]:
        """The packages and all they need, but for names that match `skip`."""
        chosen = {package.name: package for package in packages}
        waiting = list(chosen.values())
        while waiting:
            for name, lowest in waiting.pop().needs().items():
                if re.match(skip, name) or (name in chosen and chosen[name].is_at_least(lowest)):
                    continue
                chosen[name] = self.find(name, lowest)
                waiting.append(chosen[name])
        return list(chosen.values())

    def download(self, packages: Sequence[Package]) -> list[Path]:
        """The packages' files, checked against the signed index."""
        self._apt("apt-get", "download", *(f"{one.name}={one.version}" for one in packages))
        return [next((self._folder / "debs").glob(f"{one.name}_*.deb")) for one in packages]

    def unpack(self, packages: Sequence[Package], root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        for file in self.download(packages):
            result = subprocess.run(["dpkg-deb", "-x", file, root], capture_output=True, text=True)
            if result.returncode != 0:
                raise SetupError(f"Cannot unpack {file.name} into {root}:\n{result.stderr[-1000:]}")

    def _update(self, suites: Sequence[str]) -> None:
        source = f"deb [arch=amd64 {_TRUST}] {_mirror()}"
        lines = [f"{source} {suite} main\n" for suite in suites]
        (self._folder / "sources.list").write_text("".join(lines))
        self._apt("apt-get", "update", "--error-on=any")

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
