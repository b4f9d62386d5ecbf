"""`python -m tvm_miopen_fix` is the `tvm-miopen` command."""

from .cli import main

raise SystemExit(main())
