"""Configures the C++ programs of tests/cpp against the installed package."""

import site

from .processes import REPOSITORY, run


def configure(folder, *flags, **options):
    prefix = f"-DCMAKE_PREFIX_PATH={site.getsitepackages()[0]}"
    command = ["cmake", "-S", REPOSITORY / "tests/cpp", "-B", folder, prefix, *flags]
    return run(command, on_host=True, **options)
