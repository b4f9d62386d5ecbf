"""Times our kernels beside PyTorch's, and those between layers beside a plain copy too.

    kernels.py export FILE.json --arch gfx1100 [--as-cuda]    where TVM 0.27 is; needs no GPU
    kernels.py export FILE.json --layers ...                  convolutions, beside the library's
    kernels.py export FILE.json --attention ...               attention, beside PyTorch's
    kernels.py time FILE.json                                 where PyTorch and the GPU are

With --as-cuda, the schedules of a 32-lane architecture are printed as CUDA, so that an NVIDIA GPU
can stand in. Each result is checked against PyTorch's before it is timed.
"""

import argparse
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import attention_timing
import layer_timing
from kernel_launch import launcher, machine_code, microseconds
from kernel_workloads import HEADLINE, OPERATORS

DTYPES = ("float32", "float16")
TOLERANCES = {"float32": 1e-4, "float16": 1e-2}


def export_operators(arch, as_cuda, only):
    from kernel_export import export, module

    import tvm_miopen_fix

    for name, operator in OPERATORS.items():
        for shape, dtype in itertools.product(operator.sizes, DTYPES):
            if re.search(only, f"{name} {shape} {dtype}"):
                mod = module(operator.relax, [shape, *operator.other_inputs(shape)], dtype)
                target = tvm_miopen_fix.target(arch, layout=operator.layout)
                yield {"name": name, "shape": shape, "dtype": dtype} | export(mod, target, as_cuda)


def export_layers(arch, as_cuda, only):
    from layer_export import cases, export_layer

    return (export_layer(case, arch, as_cuda) for case in cases(DTYPES, only))


def export_attentions(arch, as_cuda, only):
    from attention_export import cases, export_attention

    return (export_attention(case, arch, as_cuda) for case in cases(DTYPES, only))


def measure(torch, record, code):
    """The times of our kernels, of PyTorch's and of the copy."""
    operator, shape = OPERATORS[record["name"]], tuple(record["shape"])
    dtype = getattr(torch, record["dtype"])
    shapes = [shape, *operator.other_inputs(shape)]
    inputs = [torch.randn(size, dtype=dtype, device="cuda") for size in shapes]

    def theirs():
        return operator.torch(torch.nn.functional, *inputs)

    output = torch.full_like(theirs(), -77, memory_format=torch.contiguous_format)
    buffers = {f"x{i}": tensor for i, tensor in enumerate(inputs)} | {
        name: torch.empty(size, dtype=torch.uint8, device="cuda")
        for name, size in record["temporaries"].items()
    }
    launch = launcher(record, code, lambda name: buffers.get(name, output).data_ptr())

    def ours():
        launch(torch.cuda.current_stream().cuda_stream)

    ours()
    exact = operator.torch(torch.nn.functional, *(tensor.double() for tensor in inputs))
    tolerance = TOLERANCES[record["dtype"]]
    torch.testing.assert_close(output.double(), exact.double(), rtol=tolerance, atol=tolerance)

    words = sum(tensor.nbytes for tensor in (*inputs, output)) // 8
    source, copy = (torch.zeros(words, dtype=torch.int32, device="cuda") for _ in range(2))
    # A kernel, since a copy in a graph may go to a slower engine.
    return [
        microseconds(torch, work) for work in (ours, theirs, lambda: torch.neg(source, out=copy))
    ]


def time_all(path, results):
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    records = json.loads(path.read_text())
    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(machine_code, records))
    print(f"{torch.cuda.get_device_name()}, microseconds")
    if "tilings" in records[0]:
        timing = layer_timing if "layer" in records[0] else attention_timing
        for record, code in zip(records, codes, strict=True):
            timing.measure(torch, record, code)
        timing.summarise(records)
    else:
        time_operators(torch, records, codes)
    if results:
        bulky = ("source", "code_object", "launches")
        results.write_text(json.dumps([{k: r[k] for k in r if k not in bulky} for r in records]))


def time_operators(torch, records, codes):
    print(f"{'':53}{'ours':>7}{'PyTorch':>8}{'copy':>7}{'/PyTorch':>9}{'/copy':>6}")
    for record, code in zip(records, codes, strict=True):
        ours, theirs, copy = measure(torch, record, code)
        record |= {"to_torch": ours / theirs, "to_copy": ours / copy}
        size = "x".join(map(str, record["shape"]))
        print(
            f"{record['name']:26}{size:19}{record['dtype']:8}{ours:7.1f}{theirs:8.1f}{copy:7.1f}"
            f"{ours / theirs:9.2f}{ours / copy:6.2f}",
            flush=True,
        )
    summarise("headline", [r for r in records if is_headline(r)])
    summarise("depthwise 3x3", [r for r in records if r["name"].startswith("depthwise3x3")])
    summarise("all", records)


def is_headline(record):
    first = OPERATORS[record["name"]].sizes[0]
    return record["name"] in HEADLINE and tuple(record["shape"]) == first


def summarise(title, records):
    if records:
        to_copy, to_torch = ([r[ratio] for r in records] for ratio in ("to_copy", "to_torch"))
        print(
            f"{title}, {len(records)} cases: geometric mean {geometric_mean(to_copy):.2f} of the "
            f"copy's time and {geometric_mean(to_torch):.2f} of PyTorch's; "
            f"at worst {max(to_torch):.2f} of PyTorch's"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["export", "time"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--arch", default="gfx1100", help="the AMD architecture to schedule for")
    parser.add_argument("--as-cuda", action="store_true", help="print the kernels as CUDA")
    parser.add_argument("--only", default="", help="a pattern for the name, shape and type")
    parser.set_defaults(export=export_operators)
    for option, export, what in [
        ("--layers", export_layers, "convolutions"),
        ("--attention", export_attentions, "attention"),
    ]:
        parser.add_argument(
            option, dest="export", action="store_const", const=export, help=f"export {what}"
        )
    parser.add_argument("--results", type=Path, help="a JSON file for all the times")
    arguments = parser.parse_args()
    if arguments.command == "time":
        return time_all(arguments.file, arguments.results)
    from tvm_miopen_fix.rocm.families import family_of

    if arguments.as_cuda and family_of(arguments.arch).lanes != 32:
        parser.error("--as-cuda needs an architecture with 32 lanes, such as gfx1100")
    records = list(arguments.export(arguments.arch, arguments.as_cuda, arguments.only))
    return arguments.file.write_text(json.dumps(records))


if __name__ == "__main__":
    main()
