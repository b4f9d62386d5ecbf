"""Exports attention at the sizes of three networks, with its heads where a model has them."""

import itertools
import re

import tvm
from kernel_export import export, module

import tvm_miopen_fix

# The heads, the queries, the keys and the features of a head.
SIZES = {
    "ViT-B/16": (12, 197, 197, 64),
    "Whisper-tiny": (6, 1500, 1500, 64),
    "DETR encoder": (8, 850, 850, 32),
    "DETR decoder": (8, 100, 850, 32),
}
BATCHES = (1, 16)


def cases(dtypes, only):
    for (network, sizes), dtype, batch in itertools.product(SIZES.items(), dtypes, BATCHES):
        if re.search(only, f"{network} {dtype} batch {batch}"):
            yield {"network": network, "attention": sizes, "dtype": dtype, "batch": batch}


def export_attention(case, arch, as_cuda):
    heads, queries, keys, depth = case["attention"]

    def attention(op, q, k, v):
        scores = op.matmul(op.permute_dims(q, [0, 2, 1, 3]), op.permute_dims(k, [0, 2, 3, 1]))
        weights = op.nn.softmax(scores * tvm.relax.const(depth**-0.5, case["dtype"]))
        return op.permute_dims(op.matmul(weights, op.permute_dims(v, [0, 2, 1, 3])), [0, 2, 1, 3])

    shapes = [(case["batch"], length, heads, depth) for length in (queries, keys, keys)]
    with tvm_miopen_fix.offload_report() as decisions:
        mod = module(attention, shapes, case["dtype"])
        record = export(mod, tvm_miopen_fix.target(arch), as_cuda)
    return case | record | {"tilings": decisions[0].tilings}
