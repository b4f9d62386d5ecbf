"""`tvm-miopen tune`: searches once, and writes the plans that later runs start from."""

import argparse
import os
import tempfile

from . import options

SUMMARY = "search for each layer's fastest kernel, and save the plans"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_library(parser, rpc_timeout=4 * 3600)  # One call tunes the whole model.
    parser.add_argument("-o", "--output", type=options.path, required=True, metavar="MODEL.plans")
    options.add_shape(parser, "a shape to tune for, where the model leaves it open; repeatable")
    parser.set_defaults(handler=_tune, plans=None)


def _tune(arguments: argparse.Namespace) -> int:
    from ..library.manifest import read_manifest
    from ..library.signature import complete_shapes, format_shapes
    from ..support.files import require_writable
    from ..tools.array_files import sample_inputs
    from .execution import following_convolutions, open_model
    from .terminal import Activity, counted, format_bytes

    manifest = read_manifest(arguments.library)
    specs = manifest.inputs
    shape_sets = [complete_shapes(specs, given) for given in options.shape_sets(arguments.shape)]
    require_writable(arguments.output, sparing=(arguments.library,))
    if not any(variant.convolutions or variant.contests for variant in manifest.variants):
        raise ValueError(
            f"{arguments.library} has no convolution on MIOpen and no contest, "
            "so it needs no plans."
        )
    with tempfile.TemporaryDirectory() as kernel_cache, Activity() as activity:
        # The file takes in all the plans and kernels that the process has: start with none.
        os.environ.pop("TVM_MIOPEN_PLANS", None)
        os.environ["MIOPEN_CUSTOM_CACHE_DIR"] = kernel_cache
        model = open_model(arguments, activity, replay=False)
        model.machine.configure("search", "tune")
        for shapes in shape_sets:
            with following_convolutions(model, activity, f"Tuning {format_shapes(shapes)}"):
                model.run(sample_inputs(specs, shapes))
        activity.show("Writing the plans")
        count = model.machine.save_plans(arguments.output)
    print(
        f"Wrote {arguments.output} ({format_bytes(arguments.output.stat().st_size)}): "
        f"{counted(count, 'plan')} for {model.device_name}."
    )
    if model.simulated:
        print("These plans hold the simulator's kernels. Tune again on the GPU that you deploy to.")
    return 0
