"""The names of the cache's entries. Each is a digest of all that the entry depends on."""

import functools
import hashlib
import json
import os
import platform
from collections.abc import Mapping

from ...rocm import stand_in
from ...rocm.compile_tools import code_object_version
from ...support.paths import PACKAGE_DIR
from ...tvm_compat.releases import tvm_version
from .content import Content, digest_of_file


def library_key(content: Content, architecture: str, options: Mapping[str, object]) -> str:
    """Returns the key of a model's library."""
    return key_of(
        content.digest,
        architecture,
        options,
        code_object_version(),
        os.environ.get(stand_in.CODE_GENERATOR),
        platform.machine(),  # A library has host code too.
        os.confstr("CS_GNU_LIBC_VERSION"),
    )


def key_of(*facts: object) -> str:
    """Returns a digest of `facts`, which JSON must be able to hold, of this package and of TVM."""
    text = json.dumps([_package_digest(), tvm_version(), *facts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def _package_digest() -> str:
    """Covers every installed file, since builds from two commits can share a version number."""
    digest = hashlib.sha256()
    for file in sorted(PACKAGE_DIR.rglob("*")):
        name = file.relative_to(PACKAGE_DIR)
        if "__pycache__" not in name.parts and file.is_file():
            digest.update(os.fsencode(f"{name} {digest_of_file(file)}\n"))
    return digest.hexdigest()
