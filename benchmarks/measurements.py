"""`measurements.py NAME ARGUMENTS...` prints one measurement as JSON. Each needs a new process.

Until `fix()` is called, TVM's own MIOpen runtime and strategy are the ones in place.
"""

import importlib
import json
import re
import sys
import time

import tvm
from contest import FOLDER, Layer, race, sequence
from tvm import relay
from tvm.contrib.graph_executor import GraphModule

from networks import resnet50

LAYERS = {
    "first": Layer((1, 3, 224, 224), (64, 3, 7, 7), pad=3, stride=2),
    "dilated": Layer((1, 64, 56, 56), (64, 64, 3, 3), pad=2, dilation=2),
}
TARGET = "rocm -mcpu=gfx1102 -thread_warp_size=32 -libs=miopen,rocblas"
PLANS = FOLDER / "resnet50.plans"


def fix():
    return importlib.import_module("tvm_miopen_fix")


def counters():
    return sys.modules["tvm_miopen_fix_without_hooks.sim"].counters()


def load(contender):
    library = tvm.runtime.load_module(str(FOLDER / f"resnet50-{contender}.so"))
    return GraphModule(library["default"](tvm.rocm()))


def warm_call(name):
    layer = LAYERS[name]
    # TVM's Find stores nothing for a dilated layer. One column fewer keeps it from reading ours.
    narrower = layer._replace(x=(*layer.x[:3], layer.x[3] - 1))
    upstream = (narrower if layer.dilation > 1 else layer).through_tvm()
    fix()
    ours = layer.through_tvm()
    ours()
    times = race(ours_us=ours, upstream_us=upstream, bare_us=layer.bare())
    return times | {"algorithm": fix().stats()["layers"][0]["algorithm"]}


def lookup():
    """The same ten workloads among more and more plans, each time beside the bare call."""
    fix().configure(search="none", max_plans=10_000)
    layers = [Layer((1, 2, 1, 8 + index), (2, 2, 1, 1)) for index in range(10_000)]
    results, planned = {}, 0
    for count in (10, 10_000):
        for layer in layers[planned:count]:
            layer.through_tvm()()
        planned = fix().stats()["plans"]
        hot = layers[:10]
        times = race(
            ours_us=sequence(*(layer.through_tvm() for layer in hot)),
            bare_us=sequence(*(layer.bare() for layer in hot)),
        )
        results[planned] = {name: total / len(hot) for name, total in times.items()}
    return results


def export():
    """Writes ResNet-50 for each contender, and gives the TVM kernels per convolution in each."""
    module, _ = relay.frontend.from_onnx(resnet50(), freeze_params=True)
    module = relay.transform.InferType()(module)
    layers = []

    def note_convolution(node):
        if isinstance(node, relay.Call) and node.op.name == "nn.conv2d":
            shapes = [argument.checked_type.concrete_shape for argument in node.args]
            layers.append([*shapes, int(node.attrs.padding[0]), int(node.attrs.strides[0])])

    relay.analysis.post_order_visit(module["main"], note_convolution)
    (FOLDER / "resnet50-layers.json").write_text(json.dumps(layers))

    passes = relay.transform
    folding = [passes.SimplifyInference(), passes.FoldConstant(), passes.FoldScaleAxis()]
    with tvm.transform.PassContext(opt_level=3):
        # relay.build would do this itself, but twice, and it is most of the time.
        module = tvm.transform.Sequential(folding)(module)
        upstream = export_one(module, "upstream") / len(layers)
        fix()
        return {"upstream": upstream, "ours": export_one(module, "ours") / len(layers)}


def export_one(module, contender):
    built = relay.build(module, target=TARGET)
    built.export_library(FOLDER / f"resnet50-{contender}.so")
    # Everything counts against the convolutions, except the pooling and the classifier.
    kernels = set(re.findall(r"tvmgen\w+_kernel\w*", built.get_lib().get_source()))
    nodes = json.loads(built.get_graph_json())["nodes"]
    functions = [node["attrs"]["func_name"] for node in nodes if node["op"] == "tvm_op"]
    return sum(
        re.fullmatch(rf"{function}_kernel(_\d+)?", kernel) is not None
        for function in functions
        if not re.search("pool|flatten|dense", function)
        for kernel in kernels
    )


def inference():
    upstream = load("upstream")
    upstream.run()  # A library looks its packed functions up at their first call.
    fix()
    ours = load("ours")
    ours.run()
    layers = json.loads((FOLDER / "resnet50-layers.json").read_text())
    bare = sequence(*(Layer(*layer).bare() for layer in layers))
    return race(ours_us=ours["run"], upstream_us=upstream["run"], bare_us=bare)


def first_result(contender, plans=None):
    """From loading the library to its first output. `plans` is "save" or "load"."""
    if contender == "ours":
        fix()
    start = time.perf_counter()
    if plans == "load":
        fix().load_plans(PLANS)
    graph = load(contender)
    loaded = counters()["bytes_in_use"]
    graph.run()
    graph.get_output(0).numpy()
    result = {"seconds": time.perf_counter() - start, "compiles": counters()["compiles"]}
    result["bytes_added"] = counters()["bytes_in_use"] - loaded
    if contender == "ours":
        stats = fix().stats()
        result["finds"] = stats["finds"]
        result["workspace_bytes"] = stats["workspace_bytes"]
        result["largest_winner_bytes"] = max(layer["workspace_bytes"] for layer in stats["layers"])
    if plans == "save":
        fix().save_plans(PLANS)
    return result


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    print(json.dumps(globals()[name](*arguments)))
