"""`tvm-miopen verify`: a library's outputs against ONNX Runtime's."""

import argparse
import importlib.util
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import SetupError
from . import options

if TYPE_CHECKING:
    import onnx_ir as ir

    from ..library.manifest import Manifest
    from ..serving.session import Session
    from ..support.arrays import Array
    from ..tools.verify.comparison import Comparison

_RANDOM = ("Random", "Bernoulli", "Multinomial")

SUMMARY = "check a compiled model against ONNX Runtime; exits with 1 on a mismatch"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=options.path, metavar="MODEL.onnx")
    options.add_library(parser)
    parser.add_argument(
        "--inputs",
        type=options.path,
        action="append",
        metavar="IN",
        help="an .npz, .npy or .pb file, or a folder of .pb files (default: seeded random inputs)",
    )
    options.add_shape(parser, "the shape of a random input, where the model leaves it open")
    parser.add_argument("--seed", type=_seed, default=0, metavar="N", help="(default: 0)")
    parser.add_argument(
        "--tolerance",
        type=_tolerance,
        metavar="ERROR",
        help="the largest relative error to accept (default: by the model's coarsest type)",
    )
    parser.add_argument(
        "--find-node",
        action="store_true",
        help="on a mismatch, compile parts of the model to find the first node that differs",
    )
    options.add_plans(parser)
    parser.set_defaults(handler=_verify)


def _seed(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more, such as 1e-3")


def _verify(arguments: argparse.Namespace) -> int:
    if not all(map(importlib.util.find_spec, ("onnx", "onnx_ir", "onnxruntime"))):
        raise SetupError("`verify` needs ONNX Runtime: pip install 'tvm-miopen-fix[verify]'")
    from ..frontend.onnx.reader import read_model
    from ..library.manifest import read_manifest
    from ..tools.verify.comparison import TOLERANCES, compare_all
    from ..tools.verify.reference import coarsest_type, expected_outputs
    from .execution import following_convolutions, open_model
    from .terminal import Activity

    model = read_model(arguments.model)
    manifest = read_manifest(arguments.library)
    _require_same_interface(model.graph, manifest, arguments)
    inputs = _inputs(manifest, arguments)
    tolerance, chosen = arguments.tolerance, "as given"
    if tolerance is None:
        precision = coarsest_type(model, fp16=manifest.fp16)
        tolerance, chosen = TOLERANCES[precision], f"that of {precision}"
    with Activity() as activity:
        activity.show("Running ONNX Runtime")
        expected = expected_outputs(model, inputs)
        library = open_model(arguments, activity)
        with following_convolutions(library, activity, "Running"):
            comparisons = compare_all(library.run(inputs), expected, tolerance)
        if not any(comparison.problem for comparison in comparisons):
            activity.show("Running again")  # Later requests use kept plans, and replay a graph.
            comparisons = compare_all(library.run(inputs), expected, tolerance)
    _print_table(comparisons)
    print(f"\nThe tolerance is {tolerance:g}, {chosen}.")
    _print_caveats(model, expected)
    wrong = sum(comparison.problem is not None for comparison in comparisons)
    subject = f"{arguments.library} on {library.device_name}"
    if not wrong:
        print(f"{subject} matches ONNX Runtime.")
        return 0
    print(f"{subject} differs from ONNX Runtime in {wrong} of {len(comparisons)} outputs.")
    if arguments.find_node:
        _find_node(model, library, inputs, tolerance)
    else:
        print("Add --find-node to find the first node that differs.")
    return 1


def _require_same_interface(
    graph: "ir.Graph", manifest: "Manifest", arguments: argparse.Namespace
) -> None:
    inputs = [value for value in graph.inputs if not value.is_initializer()]
    for end, values, specs in (
        ("inputs", inputs, manifest.inputs),
        ("outputs", graph.outputs, manifest.outputs),
    ):
        in_model, in_library = [value.name for value in values], [spec.name for spec in specs]
        if set(in_model) != set(in_library):
            raise ValueError(
                f"{arguments.library} was not compiled from {arguments.model}: its {end} are "
                f"{in_library}, and the model's are {in_model}."
            )


def _inputs(manifest: "Manifest", arguments: argparse.Namespace) -> "dict[str, Array]":
    from ..library.signature import complete_shapes
    from ..tools.array_files import read_inputs
    from ..tools.verify.inputs import seeded_inputs

    shapes = options.single_shapes(arguments.shape)
    if arguments.inputs is None:
        complete = complete_shapes(manifest.inputs, shapes)
        return seeded_inputs(manifest.inputs, complete, arguments.seed)
    if shapes:
        raise ValueError("--shape is for random inputs. Leave it out: --inputs has its own shapes.")
    return read_inputs(arguments.inputs, manifest.inputs)


def _print_table(comparisons: "Sequence[Comparison]") -> None:
    from ..library.signature import format_shape
    from .terminal import print_table

    print_table(
        ("Output", "Type", "Shape", "Error", "Result"),
        [
            (
                c.name,
                c.dtype,
                format_shape(c.shape),
                "" if c.error is None else f"{c.error:.1e}",
                f"MISMATCH: {c.problem}" if c.problem else "ok",
            )
            for c in comparisons
        ],
    )


def _print_caveats(model: "ir.Model", expected: "Mapping[str, Array]") -> None:
    import numpy as np

    for name, array in expected.items():
        if not np.isfinite(array).any():
            print(
                f"ONNX Runtime's {name!r} has no finite value, so it shows little. "
                "Give realistic inputs with --inputs."
            )
    if any(node.op_type.startswith(_RANDOM) for node in model.graph.all_nodes()):
        print("The model draws random numbers, which are not the same as ONNX Runtime's.")


def _find_node(
    model: "ir.Model", library: "Session", inputs: "Mapping[str, Array]", tolerance: float
) -> None:
    from ..compiler.building import build_library
    from ..frontend.onnx.fp16.patterns import names_matching
    from ..frontend.onnx.graph import label
    from ..serving.session import Session
    from ..tools.verify.bisection import first_differing_node
    from .terminal import Activity

    def run(part: "ir.Model") -> "dict[str, Array]":
        whole = library.manifest.options
        kept = [pattern for pattern in whole.keep_fp32 if names_matching(pattern, part.graph)]
        with tempfile.TemporaryDirectory() as folder:
            build_library(part, Path(folder) / "part.so", replace(whole, keep_fp32=kept))
            with Session.on_machine(Path(folder) / "part.so", library.machine, False) as session:
                return dict(session.run(inputs))

    with Activity() as activity:
        culprit = first_differing_node(
            model, inputs, tolerance, run, lambda *count: activity.show("Checking parts", *count)
        )
    if culprit is None:
        print(
            "No node differs when the model is compiled again. The library was compiled from "
            "other weights, or by another version. Compile it again."
        )
        return
    print(f"The first node that differs is {label(culprit.node)}.")
    _print_table([culprit.comparison])
