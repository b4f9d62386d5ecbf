"""Usage: unpack_debian.py PACKAGE FOLDER. Gives the tests a Debian package without root."""

import sys
import tempfile
from pathlib import Path

from tvm_miopen_fix.sim.debian import Archive

package, folder = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    archive = Archive("sid", Path(scratch))
    archive.unpack([archive.find(package)], Path(folder).absolute())
