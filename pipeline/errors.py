"""The error type for failures that the user can correct."""


class UserError(Exception):
    """Bad input or environment. The command line prints the message as one line, without a traceback."""
