from tvm.tirx import *  # noqa: F403
from tvm.tirx import __getattr__ as __getattr__
