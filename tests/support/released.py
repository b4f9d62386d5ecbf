"""Libraries that released versions compiled under their simulator. Never make them again.

Each is `tvm-miopen sim -- tvm-miopen compile MODEL --arch gfx1102`, then `strip` and `xz`:
- relax and relay: model.onnxtxt, by commit 8f8f070 with TVM 0.27 and 0.19.
- size_check: `y = Reshape(x, [-1, 2])` of a float[N] x, by commit 3c5e49a with TVM 0.27.
- relax_0_25: model.onnxtxt with `--kernels miopen`, by commit 1d235e5 with TVM 0.25.
- variants: the model of several_gpus.py with `--arch gfx942,gfx11-generic`, with TVM 0.27, in the
  first release that had several architectures. It is not stripped, so it has its checksum.
"""

import lzma
from pathlib import Path

RELEASED = Path(__file__).with_name("released_files")


def released_library(name):
    return lzma.decompress((RELEASED / f"{name}.so.xz").read_bytes())
