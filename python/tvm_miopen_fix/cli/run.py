"""`tvm-miopen run`: one inference, from a file of arrays to a file of arrays."""

import argparse

from . import options

SUMMARY = "run a compiled model on arrays keyed by their ONNX names"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "library", type=options.path, nargs="?", metavar="MODEL.so", help="made by `compile`"
    )
    options.add_rpc(parser)
    parser.add_argument(
        "--inputs",
        type=options.path,
        required=True,
        nargs="+",
        action="extend",
        metavar="IN",
        help=".npz or .npy files, ONNX's .pb tensors, or a folder such as test_data_set_0",
    )
    parser.add_argument(
        "--outputs",
        type=options.path,
        required=True,
        metavar="OUT.npz",
        help="or an .npy file, for a model with one output",
    )
    options.add_plans(parser)
    parser.set_defaults(handler=_run, refuse=parser.error)


def _run(arguments: argparse.Namespace) -> int:
    from ..library.manifest import read_manifest
    from ..library.signature import format_shape
    from ..support.files import require_writable
    from ..tools.array_files import read_inputs, require_room_for, write_outputs
    from .execution import following_convolutions, open_model
    from .terminal import Activity, print_table

    if arguments.library is None:  # It may follow the inputs, which have then taken it.
        if len(arguments.inputs) < 2:
            arguments.refuse("the following arguments are required: MODEL.so")
        arguments.library = arguments.inputs.pop()
    manifest = read_manifest(arguments.library)
    inputs = read_inputs(arguments.inputs, manifest.inputs)
    require_room_for(arguments.outputs, manifest.outputs)
    require_writable(
        arguments.outputs, sparing=(arguments.library, *arguments.inputs, arguments.plans)
    )
    with Activity() as activity:
        model = open_model(arguments, activity)
        with following_convolutions(model, activity, "Running"):
            outputs = model.run(inputs)
    write_outputs(arguments.outputs, outputs)
    print_table(
        ("Output", "Type", "Shape"),
        [(name, array.dtype, format_shape(array.shape)) for name, array in outputs.items()],
    )
    print(f"Wrote {arguments.outputs}, computed on {model.device_name}.")
    return 0
