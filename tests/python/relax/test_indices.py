"""An index out of range reads and writes nothing outside its tensor."""

import numpy as np
import pytest
import tvm
from tvm import relax, te

from support.relax_models import load, random
from tvm_miopen_fix import target
from tvm_miopen_fix.relax.ir import TensorInfo

op = relax.op
TABLE = random(5, 4)
FAR = 1 << 40


def compiled(body, *arrays):
    """A function of arrays that have the shapes and types of these."""
    parameters = [relax.Var("x", TensorInfo(a.shape, a.dtype.name).as_type()) for a in arrays]
    builder = relax.BlockBuilder()
    with builder.function("main", parameters):
        with builder.dataflow():
            output = builder.emit_output(body(*parameters))
        builder.emit_func_output(output)
    return load(tvm.compile(builder.get(), target()), tvm.rocm())


def front_end_lookup(table, ids):
    def lookup(table, ids):
        return te.compute((ids.shape[0], 4), lambda i, j: table[ids[i], j])

    return relax.BlockBuilder.current().emit_te(lookup, table, ids)


@pytest.mark.parametrize(("dtype", "marker"), [("float16", np.nan), ("int32", -(2**31))])
def test_a_front_ends_kernel_gives_the_marker(dtype, marker):
    table, ids = random(5, 4, dtype=dtype), np.array([4, 5, -1, FAR, (1 << 32) + 1, 0])
    expected = np.full((6, 4), marker, dtype)
    expected[[0, 5]] = table[[4, 0]]
    np.testing.assert_array_equal(compiled(front_end_lookup, table, ids)(table, ids), expected)


def test_scatters_drop_what_is_outside():
    ids, updates = np.array([[FAR, 1, 5, -FAR]]), np.ones((1, 4), "float32")
    run = compiled(lambda *x: op.scatter_elements(*x, axis=0), TABLE, ids, updates)
    expected = TABLE.copy()
    expected[1, 1] = 1
    np.testing.assert_array_equal(run(TABLE, ids, updates), expected)
