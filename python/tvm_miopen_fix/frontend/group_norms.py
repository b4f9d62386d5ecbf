"""Lets a group norm, as PyTorch exports it, run channels-last.

PyTorch writes an instance norm of the data reshaped to [batch, groups, rest]. That merges a
group's channels with the pixels, which are not next to each other in a channels-last tensor.
"""

import numpy as np
import onnx_ir as ir

from .onnx.graph import add_constant, constant_of, nodes_of, set_attributes, shape_of


def keep_channels_apart(model: ir.Model) -> None:
    """Normalises [batch, groups, channels of a group, pixels] instead, to the same effect."""
    for norm in nodes_of(model.graph, "InstanceNormalization"):
        grouped, result = norm.inputs[0], norm.outputs[0]
        if grouped is None or (merge := grouped.producer()) is None or merge.op_type != "Reshape":
            continue
        if not (_has_one_user(grouped) and _has_one_user(result)):
            continue
        if not _restores_shape(result.consumers()[0]):
            continue
        before, sizes = shape_of(merge.inputs[0]), constant_of(merge.inputs[1])
        if before is None or len(before) < 3 or sizes is None or len(sizes) != 3:
            continue
        channels, groups = before[1], int(sizes[1])
        if sizes[0] not in (0, before[0]) or isinstance(channels, str):
            continue
        if groups > 0 and channels % groups == 0:
            apart = np.array([0, groups, channels // groups, -1])
            merge.replace_input_with(1, add_constant(model.graph, f"{grouped.name}.apart", apart))
            set_attributes(merge, allowzero=None)
            grouped.shape = result.shape = None


def _has_one_user(value: ir.Value) -> bool:
    return len(value.uses()) == 1 and not value.is_graph_output()


def _restores_shape(node: ir.Node) -> bool:
    """Whether it is a reshape that copies no size from its data, as a 0 would."""
    if node.op_type != "Reshape" or (shape := node.inputs[1]) is None:
        return False
    if (sizes := constant_of(shape)) is not None:
        return bool(sizes[1:].all())
    return (source := shape.producer()) is not None and source.op_type == "Shape"
