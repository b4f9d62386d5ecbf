"""Small Relax functions, and ways to run them on the GPU and on TVM's CPU back end."""

import numpy as np
import tvm
from tvm import relax

import tvm_miopen_fix
from tvm_miopen_fix import sim
from tvm_miopen_fix.tvm_compat.ir import TensorInfo

nn = relax.op.nn


def random(*shape, dtype="float32", low=-1.0, seed=0):
    generator = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind in "iu":
        return generator.integers(0, 9, shape).astype(dtype)
    return generator.uniform(low, 1.0, shape).astype(dtype)


def constant(*shape, dtype="float32", **options):
    return relax.const(random(*shape, dtype=dtype, **options), dtype)


def symbol(name):
    return tvm.tirx.Var(name, "int64")


def module(body, *shapes, dtype="float32"):
    """An IRModule whose `main` applies `body` to tensors of the given shapes."""
    parameters = [
        relax.Var(f"x{i}", TensorInfo(shape, dtype).as_type()) for i, shape in enumerate(shapes)
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", parameters):
        with builder.dataflow():
            output = builder.emit_output(body(*parameters))
        builder.emit_func_output(output)
    return builder.get()


def batch_norm(x, channels, axis=1, dtype="float32", **options):
    statistics = [constant(channels, dtype=dtype, low=0.25, seed=seed) for seed in range(4)]
    return nn.batch_norm(x, *statistics, axis=axis, training=False, **options)[0]


def every_kind_of_call():
    """For an input of shape (1, 2, 3, 3): MIOpen, then one of TVM's kernels, then rocBLAS."""
    weight = constant(2, 2, 1, 1)
    return module(lambda x: relax.op.matmul(nn.relu(nn.conv2d(x, weight)), x), (1, 2, 3, 3))


def load(executable, device):
    """A function of NumPy arrays."""
    machine = relax.VirtualMachine(executable, device)
    return lambda *arrays: machine["main"](*(tvm.runtime.tensor(a, device) for a in arrays)).numpy()


def on_gpu(mod, target=None):
    return load(tvm.compile(mod, target or tvm_miopen_fix.target()), tvm.rocm())


def on_cpu(mod):
    return load(tvm.compile(mod, "llvm"), tvm.cpu())


def kernel_source(executable, form):
    """The "llvm" or "asm" of all code objects."""
    found = executable.mod._collect_from_import_tree(lambda module: module.kind == "hip")
    assert found
    return "\n".join(module.inspect_source(form) for module in found)


def kernel_calls(executable):
    """How many of TVM's own functions one inference calls."""
    calls = [line.split()[1] for line in executable.as_text().splitlines() if " call " in line]
    return sum(
        not name.startswith(("vm.", "tvm_miopen_fix.", "tvm.contrib.", "shape_func"))
        for name in calls
    )


def counted(counter, work):
    """How far `work` moves one of the simulator's counters."""
    before = sim.counters()[counter]
    work()
    return sim.counters()[counter] - before


def assert_close(actual, expected, tolerance=1e-4):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(
        actual.astype("float64"), expected.astype("float64"), rtol=tolerance, atol=tolerance
    )
