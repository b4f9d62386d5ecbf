"""`bench --profile`: the nodes, the time and the rates of each call that an inference makes."""

from ...tvm_compat.types import RuntimeModule

ON_RELAX = "tvm_miopen_fix.profile_calls"


def register() -> None:
    """Adds the profiler's packed function for Relax. Every RPC server runs this entry point."""
    import tvm

    def profile(module: RuntimeModule, device_kind: str, inputs: str, notes: str, runs: int) -> str:
        from . import on_relax  # Too slow for every `import tvm`.

        return on_relax.profile(module, device_kind, inputs, notes, runs)

    tvm.register_global_func(ON_RELAX, profile, override=True)
