"""Convolutions and products into which ONNX Runtime has fused their neighbours."""

from .gemm import scaled_product
from .operation import Operation, Results
from .registry import MICROSOFT, converts
from .tensor import Tensor

# Each with the names of its parameters, in the order in which FusedConv lists them.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("HardSwish", "Relu", "Sigmoid", "Silu", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Celu", "Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ParametricSoftplus", "ScaledTanh"), ("alpha", "beta")),
    "Clip": ("min", "max"),
    "Selu": ("alpha", "gamma"),
}


@converts("FusedConv", "FusedGemm", domain=MICROSOFT)
def _activated_layer(op: Operation) -> Results:
    """A convolution's fourth input is added before the activation."""
    attributes = {k: v for k, v in op.attributes.items() if not k.startswith("activation")}
    result = op.call(op.op_type.removeprefix("Fused"), *op.optional_inputs[:3], **attributes)
    if op.has(3):
        result = op.call("Add", result, op.input(3))
    return _activated(op, result) if op.attributes.get("activation") else result


def _activated(op: Operation, x: Tensor) -> Tensor:
    name = op.choice("activation", "", sorted(_ACTIVATIONS))
    names = _ACTIVATIONS[name]
    if op.op_type == "FusedGemm":
        values = [op.attribute(f"activation_{each}") for each in names]
    else:
        values = op.attribute("activation_params") if names else []
        if len(values) != len(names):
            op.refuse(f"needs {len(names)} activation_params for {name}. Export the model again.")
    if name == "Clip":
        return op.call(name, x, *(op.constant(bound, "float32") for bound in values))
    if name in ("ParametricSoftplus", "ScaledTanh"):  # ONNX has dropped these two.
        function = "Tanh" if name == "ScaledTanh" else "Softplus"
        outer, inner = map(float, values)
        return (op.call(function, x.widened() * inner) * outer).astype(x.dtype)
    return op.call("Swish" if name == "Silu" else name, x, **dict(zip(names, values, strict=True)))


@converts("FusedMatMul", domain=MICROSOFT)
def _transposed_product(op: Operation) -> Results:
    a, b = (_arranged(op, op.input(position), side) for position, side in enumerate("AB"))
    return scaled_product(op, a, b, lambda *factors: op.call("MatMul", *factors))


def _arranged(op: Operation, x: Tensor, side: str) -> Tensor:
    """With `transBatch`, the rows come first, before the axes of the batch."""
    axes = list(range(x.rank))
    if op.attribute(f"transBatch{side}", 0):
        op.require(x.rank >= 3, f"needs three axes or more for transBatch{side}")
        axes.insert(-1, axes.pop(0))
    if op.attribute(f"trans{side}", 0):
        axes[-2:] = reversed(axes[-2:])
    return x.transpose(*axes)
