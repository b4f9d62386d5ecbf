"""The ROCm releases that the simulator serves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    """A release, as Debian packages it."""

    name: str
    tested_miopen: str  # Debian keeps only its newest version, so this cannot be pinned.
    hip_version: int  # What hipRuntimeGetVersion gives.
    hip_abi: int  # The numbers in the names of the libraries, and of their packages.
    rocblas_abi: int
    uses_hiprtc: bool  # Otherwise MIOpen runs clang.


# The newest comes first.
RELEASES = {
    "7.2": Release("7.2", "7.2.4+dfsg-1", 70253211, hip_abi=7, rocblas_abi=5, uses_hiprtc=True),
    "6.4": Release("6.4", "6.4.3+dfsg-1+b1", 60443484, hip_abi=6, rocblas_abi=4, uses_hiprtc=False),
}

# Chooses the release where `--rocm` does not. A simulator started inside another inherits it.
RELEASE_VARIABLE = "TVM_MIOPEN_SIM_ROCM"
