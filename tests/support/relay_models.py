"""Building and running small Relay programs. Importing this does not apply the fix."""

import numpy as np
import tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule

PLAIN_TARGET = "rocm -libs=miopen,rocblas"


def random(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def small_network(batch=1):
    """Two convolutions with their usual followers, a dense layer and a softmax. Input: 3x8x8."""
    y = relay.var("x", shape=(batch, 3, 8, 8))
    for channels, width in ((3, 4), (4, 5)):
        y = relay.nn.conv2d(y, relay.const(random(width, channels, 3, 3) / 4), padding=1)
        y = relay.nn.relu(relay.nn.bias_add(y, relay.const(random(width))))
    y = relay.nn.dense(relay.nn.batch_flatten(y), relay.const(random(7, 5 * 8 * 8) / 16))
    return relay.nn.softmax(y)


def build(expression, target=PLAIN_TARGET, opt_level=3):
    with tvm.transform.PassContext(opt_level=opt_level):
        return relay.build(tvm.IRModule.from_expr(expression), target=target)


def run(library, x, device=None):
    graph = GraphModule(library["default"](device or tvm.rocm()))
    graph.run(x=x)
    return graph.get_output(0).numpy()


def evaluate(body, executor="graph", **arrays):
    """Returns the result of `body`, or a list of them, which gets a variable for each array."""
    variables = [relay.var(name, shape=a.shape, dtype=a.dtype.name) for name, a in arrays.items()]
    mod = tvm.IRModule.from_expr(relay.Function(variables, body(*variables)))
    function = relay.create_executor(executor, mod, tvm.rocm(), PLAIN_TARGET).evaluate()
    result = function(*arrays.values())
    return result.numpy() if isinstance(result, tvm.nd.NDArray) else [x.numpy() for x in result]


def run_on_cpu(expression, x):
    return run(build(expression, "llvm", opt_level=1), x, tvm.cpu())


def call_conv2d(x, w, y_shape, *, mode=0, pad=0, stride=1, dilation=1, algorithm=0, device=None):
    """Calls the packed function as a library exported by TVM's own Python side does."""
    device = device or tvm.rocm()
    y = tvm.nd.empty(y_shape, x.dtype.name, device)
    forward = tvm.get_global_func("tvm.contrib.miopen.conv2d.forward")
    sizes = (pad, pad, stride, stride, dilation, dilation)
    forward(mode, 1, *sizes, algorithm, tvm.nd.array(x, device), tvm.nd.array(w, device), y)
    return y.numpy()
