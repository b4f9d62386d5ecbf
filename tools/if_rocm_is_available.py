"""Usage: if_rocm_is_available.py RELEASE TEXT. Prints the text if the simulator has that release.

A release that Debian has dropped gets a note. Any other failure to install it is an error.
"""

import sys

from tvm_miopen_fix.sim.installation import install
from tvm_miopen_fix.sim.packages import NotInDebianError

release, text = sys.argv[1:]
try:
    install(release)
except NotInDebianError:
    print(f"Debian has no ROCm {release} any more, so nothing is tested on it.", file=sys.stderr)
else:
    print(text)
