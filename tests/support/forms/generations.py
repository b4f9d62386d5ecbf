"""Builds and runs a form with the installed TVM, through TVM's own interface alone."""

import importlib.util

import tvm

from .layers import BATCH_NORM_EPSILON, BatchNorm, BiasRelu, Conv, Softmax, arranged, per_axis


class _Generation:
    """The two name their operators alike; subclasses hold what differs."""

    def chain(self, x, form, sample):
        channel_axis = len(form.shape) - 1 if form.channels_last else 1
        for layer, parameters in zip(form.layers, sample.parameters, strict=True):
            match layer:
                case Conv():
                    x = self.conv(x, layer, *parameters, form)
                case BiasRelu():
                    trailing = [1] * (len(form.shape) - 1 - channel_axis)
                    bias = self.constant(parameters[0].reshape(-1, *trailing))
                    x = self.op.nn.relu(self.op.add(x, bias))
                case BatchNorm():
                    constants = map(self.constant, parameters)
                    x = self.batch_norm(x, *constants, channel_axis, BATCH_NORM_EPSILON)[0]
                case Softmax(axis, log):
                    x = (self.op.nn.log_softmax if log else self.op.nn.softmax)(x, axis)
        return x

    def conv(self, x, layer, weight, form):
        rank = weight.ndim - 2
        spatial = "DHW"[-rank:]
        drawn_axes = "IO" if layer.transposed else "OI"
        usual_layout = spatial + "IO" if form.channels_last else drawn_axes + spatial
        kernel_layout = layer.kernel_layout or usual_layout
        options = {
            "strides": per_axis(layer.stride, rank),
            "padding": per_axis(layer.pads, 2 * rank),
            "dilation": per_axis(layer.dilation, rank),
            "groups": layer.groups,
            "data_layout": form.layout,
            "kernel_layout": kernel_layout,
            **self.size_options(layer, rank),
        }
        if layer.out_dtype:
            options["out_dtype"] = layer.out_dtype
        if layer.transposed:
            options["output_padding"] = per_axis(layer.output_padding, rank)
        operator = getattr(self.op.nn, f"conv{rank}d{'_transpose' if layer.transposed else ''}")
        return operator(x, self.constant(arranged(weight, drawn_axes, kernel_layout)), **options)


class _Relay(_Generation):
    name = "relay"

    def __init__(self):
        from tvm import relay

        self.relay = relay
        self.op = relay.op
        self.batch_norm = relay.nn.batch_norm

    def size_options(self, layer, rank):
        """As every importer gives them. Without, Relay miscounts grouped transposed channels."""
        return {"channels": layer.channels, "kernel_size": per_axis(layer.kernel, rank)}

    def constant(self, array):
        return self.relay.Constant(self.tensor(array, tvm.cpu()))

    def tensor(self, array, device):
        tensor = tvm.nd.empty(array.shape, array.dtype.name, device)
        return tensor.copyfrom(array.view("uint16") if array.dtype == "bfloat16" else array)

    def build(self, form, sample, target):
        x = self.relay.var("x", shape=sample.x.shape, dtype=form.dtype)
        with tvm.transform.PassContext(opt_level=3):
            return self.relay.build(tvm.IRModule.from_expr(self.chain(x, form, sample)), target)

    def load(self, library, device):
        from tvm.contrib.graph_executor import GraphModule

        graph = GraphModule(tvm.runtime.load_module(library)["default"](device))

        def infer(x):
            graph.run(x=self.tensor(x, device))
            y = graph.get_output(0)
            return y.numpy().view(y.dtype)

        return infer


class _Relax(_Generation):
    name = "relax"

    def __init__(self):
        from tvm import relax

        self.relax = relax
        self.op = relax.op

    def size_options(self, layer, rank):
        return {}

    def batch_norm(self, *arguments):
        return self.op.nn.batch_norm(*arguments, training=False)

    def constant(self, array):
        return self.relax.const(array, array.dtype.name)

    def build(self, form, sample, target):
        x = self.relax.Var("x", self.relax.TensorType(sample.x.shape, form.dtype))
        builder = self.relax.BlockBuilder()
        with builder.function("main", [x]):
            with builder.dataflow():
                y = builder.emit_output(self.chain(x, form, sample))
            builder.emit_func_output(y)
        return tvm.compile(builder.get(), target)

    def load(self, library, device):
        machine = self.relax.VirtualMachine(tvm.runtime.load_module(library), device)
        return lambda x: machine["main"](tvm.runtime.tensor(x, device)).numpy()


GENERATION = _Relay() if importlib.util.find_spec("tvm.relay") else _Relax()
