"""Which nodes of a float32 graph compute in float16.

Convolutions and matrix products do, since that is where the gain is. What lies between them
follows, to halve the traffic, unless it needs the range or the precision of float32.
"""

import logging
from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from ..graph import constant_of, label, shape_of
from .batch_norms import partly_folded_result

_log = logging.getLogger(__name__)
_FLOAT16 = np.finfo("float16")
LARGEST = float(_FLOAT16.max)
_LEAST_INNER_SIZE = 8  # A narrower matrix product transforms points or boxes.

PRODUCTS = ("Conv", "ConvTranspose", "FusedConv", "FusedGemm", "Gemm", "MatMul")
_UNPREDICTABLE = (
    *("Bernoulli", "If", "Loop", "Multinomial", "Scan"),
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
)
# Keys of a node's `meta`, for attention: it counts as a product, or it is never narrowed.
GATE, STAYS_WIDE = "gate", "stays_wide"
MOVES = ("Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_ON_FIRST_INPUT = f"""
    {" ".join(MOVES)}
    Abs AveragePool DepthToSpace Elu Erf Gather Gelu GlobalAveragePool GlobalMaxPool
    HardSigmoid HardSwish LeakyRelu MaxPool Mish Neg ReduceMax ReduceMean Relu Resize Selu Sigmoid
    Softmax SpaceToDepth Split Swish Tanh Tile
"""
_ON_ALL_INPUTS = """
    Add Clip Concat Div GroupNormalization InstanceNormalization LayerNormalization Max Min Mul
    PRelu Sub Sum
"""
_KEEPS_SCALE = f"""
    {" ".join(MOVES)}
    Add AveragePool Clip Concat GlobalAveragePool LeakyRelu MaxPool ReduceMean Relu Sum
""".split()
# The inputs that hold data, of the operators that may be narrowed.
_DATA = {
    **dict.fromkeys(_ON_FIRST_INPUT.split(), slice(1)),
    **dict.fromkeys((*_ON_ALL_INPUTS.split(), *PRODUCTS), slice(None)),
    "Pad": slice(0, 3, 2),
    "Where": slice(1, 3),
}
# The inputs that hold coordinates, sizes or phases. Float16 has no odd numbers above 2048.
_COORDINATES = {
    **dict.fromkeys(("Ceil", "Cos", "Floor", "Mod", "Range", "Round", "Sin", "Tan"), slice(None)),
    **dict.fromkeys(("GridSample", "MaxRoiPool", "Resize", "RoiAlign"), slice(1, None)),
    **dict.fromkeys(("AffineGrid", "NonMaxSuppression"), slice(None)),
    "DeformConv": slice(2, 3),
}


def data_positions(node: ir.Node) -> list[int]:
    """The inputs that are float16 when the node is narrowed."""
    positions = range(len(node.inputs))[_DATA[node.op_type]]
    return [position for position in positions if node.inputs[position] is not None]


def data_outputs(node: ir.Node) -> list[ir.Value]:
    return list(node.outputs if node.op_type == "Split" else node.outputs[:1])


def varying_values(root: ir.Graph) -> set[ir.Value]:
    """Returns the values that do not follow from the weights alone, in branches and loops too."""
    varying = {value for graph in (root, *root.subgraphs()) for value in graph.inputs}
    for node in root.all_nodes():
        if node.op_type in _UNPREDICTABLE or not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    return varying


def nodes_to_narrow(
    graph: ir.Graph, keep: Collection[str], varying: set[ir.Value]
) -> list[ir.Node]:
    """Returns them in the order they run, without those whose names are in `keep`.

    A node whose weights do not fit is left out too, with a warning.
    """
    products = {node for node in graph if is_product(node) and node.outputs[0] in varying}
    between = _leading_to([v for node in products for v in node.inputs], products)
    exact = _leading_to([v for node in graph for v in _coordinates(node)], products)

    def may_narrow(node: ir.Node) -> bool:
        return node.name not in keep and _constants_fit(node) and not _has_tiny_factor(node)

    narrowed = {node for node in graph if node in products and may_narrow(node)}
    narrow: set[ir.Value] = set()
    chosen = []
    for node in graph:
        follows = node in between and node not in exact and _can_follow(node, narrow)
        if node in narrowed or (follows and may_narrow(node)):
            chosen.append(node)
            narrow.update(data_outputs(node))
        elif (
            partly_folded_result(node) in narrow
            and _is_rounded_anyway(node.outputs[0], narrowed)
            and may_narrow(node)
        ):
            narrow.add(node.outputs[0])  # Or one dead channel would keep all residuals in float32.
    return chosen


def _is_rounded_anyway(value: ir.Value, narrowed: set[ir.Node]) -> bool:
    """Tells whether a value leads only to these products, and nothing on the way enlarges it."""
    unvisited, seen = [value], set[ir.Node]()
    while unvisited:
        if (value := unvisited.pop()).is_graph_output():
            return False
        for node in set(value.consumers()) - narrowed - seen:
            if node.op_type not in _KEEPS_SCALE:
                return False
            seen.add(node)
            unvisited += node.outputs
    return True


def is_product(node: ir.Node) -> bool:
    if GATE in node.meta:
        return True
    if node.op_type not in PRODUCTS or STAYS_WIDE in node.meta:
        return False
    if all(value is None or value.dtype != ir.DataType.FLOAT for value in node.inputs):
        return False
    if node.op_type != "MatMul":
        return True
    left, right = (shape_of(value) or () for value in node.inputs)
    inner = (*left[-1:], *right[-2:][:1])
    return not any(isinstance(size, int) and size < _LEAST_INNER_SIZE for size in inner)


def _coordinates(node: ir.Node) -> list[ir.Value | None]:
    if node.op_type == "Cast" and not ir.DataType(node.attributes["to"].value).is_floating_point():
        return list(node.inputs)
    return list(node.inputs[_COORDINATES.get(node.op_type, slice(0))])


def _leading_to(values: list[ir.Value | None], products: set[ir.Node]) -> set[ir.Node]:
    """The nodes that compute these values, back to the nearest products."""
    found: set[ir.Node] = set()
    while values:
        node = value.producer() if (value := values.pop()) is not None else None
        if node is None or node in found or node in products or node.op_type in ("Shape", "Size"):
            continue
        found.add(node)
        values += node.inputs
    return found


def _can_follow(node: ir.Node, narrow: set[ir.Value]) -> bool:
    """Not if it would narrow an operand that is computed in float32, such as a mask."""
    if (
        node.domain
        or node.op_type not in _DATA
        or node.op_type in PRODUCTS
        or STAYS_WIDE in node.meta
    ):
        return False
    operands = [node.inputs[position] for position in data_positions(node)]
    computed = [value for value in operands if stored_constant(value) is None]
    if not computed or not narrow.issuperset(computed):
        return False
    if node.op_type == "Mul":  # A square overflows from 256 on.
        return operands[0] is not operands[1]
    return node.op_type != "Div" or operands[1] not in computed


def stored_constant(value: ir.Value | None) -> ir.Value | None:
    """The initializer of which `value` is a part or a rearrangement."""
    while value is not None and (node := value.producer()) and node.op_type in MOVES:
        value = node.inputs[0]
    return value if value is not None and value.const_value is not None else None


def _has_tiny_factor(node: ir.Node) -> bool:
    """Tells whether a node multiplies or divides by a constant that float16 would round badly."""
    stored = map(stored_constant, node.inputs if node.op_type in ("Div", "Mul") else ())
    sizes = (np.abs(array) for value in stored if (array := constant_of(value)) is not None)
    return any(((size > 0) & (size < _FLOAT16.smallest_normal)).any() for size in sizes)


def _constants_fit(node: ir.Node) -> bool:
    for position in data_positions(node):
        constant = stored_constant(node.inputs[position])
        if constant is None or (array := constant_of(constant)) is None:
            continue
        # A mask of -inf, or a division by 0, would look like an overflow.
        if node.op_type != "Clip" and not np.isfinite(array).all():
            return False
        if node.op_type == "Div" and position == 1 and not array.all():
            return False
        largest = float(np.abs(array).max(initial=0, where=np.isfinite(array)))
        # A bias may vanish. A scale, a divisor or an epsilon may not.
        is_bias = array.size > 1 and node.op_type in ("Add", "Sub")
        is_bias |= position == 2 and node.op_type.endswith((*PRODUCTS, "Normalization"))
        if largest > LARGEST:
            misfit = f"reaches {largest:.3g}, and float16 ends at {LARGEST:.0f}"
        elif 0 < largest < float(_FLOAT16.smallest_normal) and not is_bias:
            misfit = f"is {largest:.3g} at most, too small for float16"
        else:
            continue
        _log.warning("%s stays in float32: its weight %r %s.", label(node), constant.name, misfit)
        return False
    return True
