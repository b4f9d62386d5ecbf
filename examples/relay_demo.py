"""Compiles two networks with Relay (TVM 0.14 to 0.19), and runs them on MIOpen after a reload.

On an AMD GPU:  python examples/relay_demo.py
Without one:    tvm-miopen sim -- python examples/relay_demo.py
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule

import tvm_miopen_fix  # noqa: F401 - this import is the whole fix
from demo_checks import Array, Deployment, check, in_new_process, infer_twice, models_and_images
from tvm_miopen_fix.offload.report import offload_report


def infer(graph: GraphModule, image: Array) -> Array:
    graph.run(x=image)
    return graph.get_output(0).numpy()


def deploy(library: str, image: Array) -> Deployment:
    graph = GraphModule(tvm.runtime.load_module(library)["default"](tvm.rocm()))
    return infer_twice(lambda: infer(graph, image))


def main() -> None:
    logging.getLogger("autotvm").setLevel(logging.ERROR)  # It would advise tuning.
    for model, image in models_and_images():
        mod, _ = relay.frontend.from_onnx(model)

        with offload_report() as decisions:
            built = relay.build(mod, target="rocm -libs=miopen,rocblas")
        with TemporaryDirectory() as folder:
            library = str(Path(folder, "model.so"))
            built.export_library(library)
            deployed = in_new_process(deploy, library, image)

        with tvm.transform.PassContext(opt_level=0):  # The model as written, with nothing folded.
            cpu = GraphModule(relay.build(mod, target="llvm")["default"](tvm.cpu()))
        check(model, decisions, deployed, infer(cpu, image))


if __name__ == "__main__":
    main()
