"""Stands in for clang when MIOpen compiles one of its HIP or OpenCL kernels."""

import re
import sys
from pathlib import Path

from .miopen_source import compile_source

arguments = sys.argv[1:]
source = next(Path(word) for word in arguments if word.endswith((".cl", ".cpp")))
architecture = re.findall(r"(?:-mcpu|-arch)=(gfx\w+)", " ".join(arguments))[-1]
definitions = [word for word in arguments if word.startswith("-D")]
output = Path(arguments[arguments.index("-o") + 1])
output.write_bytes(compile_source(source, definitions, architecture))
