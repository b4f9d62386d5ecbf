"""Times each tiling of attention, beside PyTorch's memory-efficient kernel."""

from statistics import geometric_mean

from kernel_launch import launcher, microseconds

TOLERANCES = {"float32": 1e-4, "float16": 3e-3}


def measure(torch, record, code):
    """Adds the times of the tilings and of the baseline to the record, once each is right."""
    heads, queries, keys, depth = record["attention"]
    dtype, backends = getattr(torch, record["dtype"]), torch.nn.attention.SDPBackend
    inputs = [
        torch.randn(record["batch"], length, heads, depth, dtype=dtype, device="cuda")
        for length in (queries, keys, keys)
    ]
    output, buffers = torch.empty_like(inputs[0]), {f"x{k}": x for k, x in enumerate(inputs)}

    def attend(backend, operands):
        with torch.nn.attention.sdpa_kernel(backend):
            by_head = (x.transpose(1, 2) for x in operands)
            return torch.nn.functional.scaled_dot_product_attention(*by_head).transpose(1, 2)

    exact = attend(backends.MATH, [x.double() for x in inputs])

    def time(launch):
        run = launcher(record, code, lambda name: buffers.get(name, output).data_ptr(), [launch])
        output.fill_(torch.nan)
        run(torch.cuda.current_stream().cuda_stream)
        tolerance = TOLERANCES[record["dtype"]]
        torch.testing.assert_close(output.double(), exact, rtol=tolerance, atol=tolerance)
        return microseconds(torch, lambda: run(torch.cuda.current_stream().cuda_stream))

    tiled = [launch for launch in record["launches"] if launch["kernel"].startswith("tiled_")]
    record["times"] = list(map(time, tiled))
    record["baseline"] = microseconds(torch, lambda: attend(backends.EFFICIENT_ATTENTION, inputs))
    best = min(record["times"])
    print(
        f"{record['network']:14}{record['dtype']:8}{record['batch']:3}{best:9.1f}"
        f"{record['baseline']:9.1f}{best / record['baseline']:6.2f}  "
        + record["tilings"][record["times"].index(best)],
        flush=True,
    )


def summarise(records):
    print("Our time as a share of the baseline's, as a geometric mean")
    dtypes = sorted({record["dtype"] for record in records})
    for chosen in [*([dtype] for dtype in dtypes), dtypes]:
        some = [record for record in records if record["dtype"] in chosen]
        best = geometric_mean(min(record["times"]) / record["baseline"] for record in some)
        first = geometric_mean(record["times"][0] / record["baseline"] for record in some)
        print(f"{' and '.join(chosen)}: {best:.2f}; the first tiling alone {first:.2f}")
