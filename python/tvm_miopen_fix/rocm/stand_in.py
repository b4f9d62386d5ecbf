"""How something that stands in for the GPU, such as the simulator, hooks itself in.

It sets two variables for the programs that it runs. The package imports none of its code until a
kernel is compiled.
"""

import json
import os
import pkgutil
from collections.abc import Callable

# A JSON object of the variables that the stand-in has added to the environment.
ADDED_VARIABLES = "TVM_MIOPEN_SIM_ADDED"
# `module:function`, called with (TVM's generator, module, target) for each build of ROCm kernels.
CODE_GENERATOR = "TVM_MIOPEN_SIM_CODEGEN"

Generator = Callable[..., object]


def active() -> bool:
    """Returns whether this process runs under `tvm-miopen sim`."""
    return ADDED_VARIABLES in os.environ


def host_environment() -> dict[str, str]:
    """Returns this process's environment without what `tvm-miopen sim` added to it."""
    environment = dict(os.environ)
    for name, value in json.loads(environment.pop(ADDED_VARIABLES, "{}")).items():
        if environment.get(name) == value:
            del environment[name]
    return environment


def code_generator(tvm_generator: Generator | None) -> Generator | None:
    """The function for `target.build.rocm`: the stand-in's if there is one, else TVM's."""
    name = os.environ.get(CODE_GENERATOR)
    if name is None:
        return tvm_generator
    return lambda module, target: pkgutil.resolve_name(name)(tvm_generator, module, target)
