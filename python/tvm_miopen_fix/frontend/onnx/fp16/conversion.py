"""Rewrites the chosen nodes of a model to float16, with casts where the precision changes."""

import logging
from collections.abc import Collection

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from ..graph import ADDED, add_constant, constant_of
from .batch_norms import dissolve_batch_norms
from .selection import data_outputs, data_positions, nodes_to_narrow, varying_values

_log = logging.getLogger(__name__)


def convert_to_float16(model: ir.Model, keep: Collection[str] = ()) -> list[ir.Node]:
    """Changes a model with inferred types in place, and returns the nodes that are now in float16.

    The nodes with the names in `keep`, and the model's inputs and outputs, keep their types.
    """
    dissolve_batch_norms(model, keep)
    RemoveUnusedNodesPass()(model)
    names = set(ir.convenience.create_value_mapping(model.graph))
    varying, narrowed = varying_values(model.graph), []
    for graph in list(model.graphs()):
        nodes = nodes_to_narrow(graph, keep, varying)
        narrowed += nodes
        _log.info("%d of %d nodes of %s compute in float16", len(nodes), len(graph), graph.name)
        narrowing = _Narrowing(model.graph, names)
        for node in nodes:
            narrowing.narrow(node)
        narrowing.spare_casts_for_shapes(graph)
    RemoveUnusedNodesPass()(model)
    return [node for node in narrowed if node.graph is not None]


class _Narrowing:
    """Every value stays available in float32, under its name. Unused casts are removed later."""

    def __init__(self, root: ir.Graph, names: set[str]) -> None:
        self._root = root
        self._names = names
        self._narrow: dict[ir.Value, ir.Value] = {}

    def narrow(self, node: ir.Node) -> None:
        for position in data_positions(node):
            value = node.inputs[position]
            assert value is not None
            if value not in self._narrow:
                self._narrow[value] = self._narrowed(value, node)
            node.replace_input_with(position, self._narrow[value])
        for result in data_outputs(node):
            cast = _cast(None, ir.DataType.FLOAT, result.name, result.shape)
            result.name, result.type = self._name_for(result), ir.TensorType(ir.DataType.FLOAT16)
            result.replace_all_uses_with(cast.outputs[0], replace_graph_outputs=True)
            cast.replace_input_with(0, result)
            node.append(cast)
            self._narrow[cast.outputs[0]] = result

    def spare_casts_for_shapes(self, graph: ir.Graph) -> None:
        for node in graph:
            source = node.inputs[0] if node.op_type in ("Shape", "Size") else None
            if source is not None and (cast := source.producer()) and cast.op_type == "Cast":
                node.replace_input_with(0, cast.inputs[0])

    def _narrowed(self, value: ir.Value, user: ir.Node) -> ir.Value:
        if (array := constant_of(value)) is not None:
            return add_constant(self._root, self._name_for(value), array.astype("float16"))
        cast = _cast(value, ir.DataType.FLOAT16, self._name_for(value), value.shape)
        user.prepend(cast)
        return cast.outputs[0]

    def _name_for(self, value: ir.Value) -> str:
        name = f"{value.name}.float16"
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _cast(
    value: ir.Value | None, dtype: ir.DataType, name: str | None, shape: ir.Shape | None
) -> ir.Node:
    cast = ir.node("Cast", [value], {"to": int(dtype)}, outputs=[ir.val(name, dtype, shape)])
    cast.meta[ADDED] = True
    return cast
