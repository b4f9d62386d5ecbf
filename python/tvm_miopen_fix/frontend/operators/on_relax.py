"""Puts our converters into the importer for TVM 0.25 and later."""

from . import serial  # noqa: F401 - importing it registers its converters.
from .operation import SHARED
from .relax_operation import converts_on_relax

for (_domain, _op_type), _converter in SHARED.items():
    converts_on_relax(_op_type, domain=_domain)(_converter)
