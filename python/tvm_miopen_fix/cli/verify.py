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
    from ..tools.verify.judging import Rule

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_NOTABLE_NOISE = 0.02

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
        help="the largest relative error to accept (default: what rounding explains in this model)",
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
    from ..tools.verify.judging import Judge, Rule
    from ..tools.verify.reference import expected_outputs
    from .execution import following_convolutions, open_model
    from .terminal import Activity

    model = read_model(arguments.model)
    manifest = read_manifest(arguments.library)
    _require_same_interface(model.graph, manifest, arguments)
    inputs = _inputs(manifest, arguments)
    is_given = arguments.tolerance is not None
    rule = Rule(arguments.tolerance) if is_given else Rule.for_model(model, fp16=manifest.fp16)
    with Activity() as activity:
        activity.show("Running ONNX Runtime")
        expected = expected_outputs(model, inputs)
        judge = Judge(model, inputs, expected, rule)
        library = open_model(arguments, activity)
        with following_convolutions(library, activity, "Running"):
            actual = library.run(inputs)
        activity.show("Comparing")
        comparisons = judge.compare(actual)
        if not any(comparison.problem for comparison in comparisons):
            activity.show("Running again")  # Later requests use kept plans, and replay a graph.
            comparisons = judge.compare(library.run(inputs))
    _print_table(comparisons)
    chosen = "as given" if is_given else f"that of {rule.precision}"
    print(f"\nThe tolerance is {rule.tolerance:g}, {chosen}.")
    _print_noise(comparisons)
    _print_caveats(model, expected)
    wrong = sum(comparison.problem is not None for comparison in comparisons)
    subject = f"{arguments.library} on {library.device_name}"
    if not wrong:
        print(f"{subject} matches ONNX Runtime.")
        return 0
    print(f"{subject} differs from ONNX Runtime in {wrong} of {len(comparisons)} outputs.")
    if arguments.find_node:
        _find_node(model, library, inputs, rule)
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

    def shown(figure: float | None, form: str = ".1e") -> str:
        return "" if figure is None else format(figure, form)

    has_noise = any(c.noise is not None for c in comparisons)
    print_table(
        ("Output", "Type", "Shape", "Error", "RMS error", "Cosine", "Noise" * has_noise, "Result"),
        [
            (
                c.name,
                c.dtype,
                format_shape(c.shape),
                shown(c.error),
                shown(c.rms),
                shown(c.cosine, ".6f"),
                shown(c.noise),
                f"MISMATCH: {c.problem}" if c.problem else "ok",
            )
            for c in comparisons
        ],
    )


def _print_noise(comparisons: "Sequence[Comparison]") -> None:
    from ..tools.verify.comparison import MOST_NOISE, NOISE_MARGIN

    noise = {c.name: c.noise for c in comparisons if c.noise is not None}
    if noise:
        print(
            "Noise is the RMS error that rounding alone gives in ONNX Runtime. Errors of up to "
            f"{NOISE_MARGIN} times those of such runs are accepted too."
        )
    for name, rms in noise.items():
        if rms > MOST_NOISE:
            print(
                f"Rounding alone can change {name!r} beyond recognition, so a right library may "
                "differ. Give realistic inputs with --inputs."
            )
        elif rms > _NOTABLE_NOISE:
            print(f"Rounding alone moves {name!r} by {rms:.0%}, which can hide a fault as large.")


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
    model: "ir.Model", library: "Session", inputs: "Mapping[str, Array]", rule: "Rule"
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
            model, inputs, rule, run, lambda *count: activity.show("Checking parts", *count)
        )
    if culprit is None:
        print(
            "No node differs when the model is compiled again. The library was compiled from "
            "other weights, or by another version. Compile it again."
        )
        return
    print(f"The first node that differs is {label(culprit.node)}.")
    _print_table([culprit.comparison])
