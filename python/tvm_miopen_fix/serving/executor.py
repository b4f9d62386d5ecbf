"""What running a library needs from TVM, whichever generation is installed."""

from collections.abc import Mapping
from typing import Any, Protocol

from ..support.arrays import Array
from ..tvm_compat.releases import RELAY, installed_generation


class Executor(Protocol):
    """A loaded library on one device, here or behind an RPC server."""

    def set_inputs(self, arrays: Mapping[str, Array]) -> None:
        """Takes the arrays in the manifest's order."""

    def launch(self) -> None:
        """Queues one inference."""

    def time_launches(self, count: int) -> list[float]:
        """The seconds of each of `count` inferences, measured beside the device."""

    def outputs(self) -> list[Array]: ...


class Runtime(Protocol):
    def to_device(self, array: Array, device: Any) -> Any: ...

    def to_numpy(self, tensor: Any) -> Array: ...

    def load(self, module: Any, device: Any) -> Executor: ...


def installed_runtime() -> Runtime:
    if installed_generation() is RELAY:
        from . import relay_executor

        return relay_executor
    from . import relax_executor

    return relax_executor
