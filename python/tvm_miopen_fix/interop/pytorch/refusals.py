"""What the ONNX exporter would translate into something else, without a word."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ...errors import ModelError
from .nodes import arguments_of, calls_in, named_arguments, value_of

_aten = torch.ops.aten
_Arguments = Mapping[str, Any]
# These only repeat what tracing has found out.
_HARMLESS = (
    *(_aten._assert_scalar.default, _aten._assert_tensor_metadata.default),
    *(_aten.sym_constrain_range.default, _aten.sym_constrain_range_for_size.default),
)


def refuse_side_effects(module: fx.GraphModule) -> None:
    """Refuses a graph that does more than compute, such as asserting or drawing random numbers."""
    for node in calls_in(module):
        if _draws_random_numbers(node):
            raise ModelError(
                f"It draws random numbers in {node.target}, which would not follow "
                "torch.manual_seed. For dropout, call module.eval()."
            )
        if node.target not in _HARMLESS and node.is_impure(impure_random=False):
            raise ModelError(f"It calls {node.target}, which ONNX cannot express.")


def refuse_complex_ends(module: fx.GraphModule) -> None:
    """Refuses complex inputs and outputs, which the exporter turns into pairs of real numbers."""
    for node in (*arguments_of(module), *module.graph.output_node().all_input_nodes):
        if torch.is_tensor(value := value_of(node)) and value.is_complex():
            raise ModelError("It takes or gives complex numbers. Use torch.view_as_real.")


def refuse_mistranslations(module: fx.GraphModule) -> None:
    """Refuses the calls that have an argument which the exporter ignores."""
    for node in calls_in(module):
        if entry := _IGNORED.get(getattr(node.target, "overloadpacket", None)):
            what, applies = entry
            if applies(named_arguments(node)):
                raise ModelError(
                    f"PyTorch's ONNX exporter ignores {what} in {node.target} ({node.name!r}). "
                    "Write that step in another way."
                )


def _draws_random_numbers(node: fx.Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    arguments = named_arguments(node)
    return all(arguments.get(name, True) != 0 for name in ("dropout_p", "train"))


def _is_not_plain(arguments: _Arguments) -> bool:
    tensor = arguments["self"]
    return not (tensor.is_contiguous() and statically_known_true(tensor.storage_offset() == 0))


def _scales_to_a_fraction(arguments: _Arguments) -> bool:
    scales = [value for name, value in arguments.items() if name.startswith("scales")]
    axes = zip(arguments.get("output_size") or (), scales, strict=False)
    return not arguments["align_corners"] and any(
        scale is not None and new != arguments["self"].shape[2 + axis] * scale
        for axis, (new, scale) in enumerate(axes)
    )


_IGNORED: dict[object, tuple[str, Callable[[_Arguments], object]]] = {
    _aten.allclose: ("equal_nan", lambda given: given["equal_nan"]),
    _aten.as_strided: ("the input's strides and offset", _is_not_plain),
    _aten.avg_pool2d: ("divisor_override", lambda given: given["divisor_override"]),
    _aten.avg_pool3d: ("divisor_override", lambda given: given["divisor_override"]),
    _aten.cross_entropy_loss: ("label_smoothing", lambda given: given["label_smoothing"]),
    **dict.fromkeys((_aten.logaddexp2, _aten.logcumsumexp), ("the limits of exp", lambda _: True)),
    **dict.fromkeys(
        (
            *(_aten.upsample_linear1d, _aten.upsample_bilinear2d, _aten.upsample_trilinear3d),
            *(_aten.upsample_bicubic2d, _aten._upsample_bilinear2d_aa),
            _aten._upsample_bicubic2d_aa,
        ),
        ("a scale_factor that gives no whole size", _scales_to_a_fraction),
    ),
}
