"""The errors for problems that the user can fix."""


class SetupError(RuntimeError):
    """Something is missing from this machine or does not fit. The message names the fix."""


class ModelError(SetupError, ValueError):
    """The model cannot be compiled as it is. The message names the node and what to do."""
