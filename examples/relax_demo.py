"""Compiles two networks with Relax (TVM 0.25 and later), and runs them on MIOpen after a reload.

On an AMD GPU:  python examples/relax_demo.py
Without one:    tvm-miopen sim -- python examples/relax_demo.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

import tvm_miopen_fix
from demo_checks import Array, Deployment, check, in_new_process, infer_twice, models_and_images
from tvm_miopen_fix.offload.report import offload_report


def deploy(library: str, image: Array) -> Deployment:
    machine = relax.VirtualMachine(tvm.runtime.load_module(library), tvm.rocm())
    x = tvm.runtime.tensor(image, tvm.rocm())
    return infer_twice(lambda: machine["main"](x).numpy())


def main() -> None:
    for model, image in models_and_images():
        mod = from_onnx(model)

        with offload_report() as decisions:
            built = tvm.compile(mod, tvm_miopen_fix.target())
        with TemporaryDirectory() as folder:
            library = str(Path(folder, "model.so"))
            built.export_library(library)
            deployed = in_new_process(deploy, library, image)

        for_inference = relax.transform.DecomposeOpsForInference()(mod)
        cpu = relax.VirtualMachine(tvm.compile(for_inference, "llvm"), tvm.cpu())
        check(model, decisions, deployed, cpu["main"](tvm.runtime.tensor(image)).numpy())


if __name__ == "__main__":
    main()
