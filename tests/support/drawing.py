"""What the tests of generated kernels share: drawn cases on each GPU, and tensors that are huge."""

from support.processes import last_json, run_python
from tvm_miopen_fix.relax.kernels import sizes
from tvm_miopen_fix.relax.kernels.tiled import copying, layers

# One for each matrix instruction.
ARCHITECTURES = ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"]


def check_on(arch, module, count, per_model):
    """Runs a module's `check` on that GPU, with seeds of the GPU's own. Returns the tilings."""
    first = 10_000 * ARCHITECTURES.index(arch)
    source = f"""
        import json
        from {module} import check
        seeds = range({first}, {first + count})
        models = (seeds[k : k + {per_model}] for k in range(0, len(seeds), {per_model}))
        print(json.dumps([tiling for each in models for tiling in check(each)]))
    """
    tilings = last_json(run_python(source, sim_options=["--arch", arch], timeout=60 * count))
    assert len(tilings) == count
    return tilings


def make_tensors_huge(monkeypatch, limit=128):
    """Lowers the limit of 32-bit addresses to that of a small tensor. It is a power of two."""
    for module in (sizes, layers, copying):  # One that is imported later would keep the low limit.
        monkeypatch.setattr(module, "ORDINARY_ELEMENTS", limit)
