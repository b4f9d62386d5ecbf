from typing import Any

from tvm import relax as relax
from tvm import relay as relay
from tvm import target as target
from tvm import te as te
from tvm import tir as tir
from tvm import tirx as tirx
from tvm import topi as topi
from tvm import transform as transform
from tvm._typing import Returning

from tvm_miopen_fix.tvm_compat.types import Device, TvmObject

compile: Returning[TvmObject]
device: Returning[Device]
rocm: Returning[Device]
cpu: Returning[Device]

def __getattr__(name: str) -> Any: ...
