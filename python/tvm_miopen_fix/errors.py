"""The error for problems that the user can mend."""


class SetupError(RuntimeError):
    """Something is missing from this machine or does not fit. The message names the cure."""
