"""The exception type for problems that a user can fix."""


class MMEdgeError(Exception):
    """Invalid input or a missing dependency. Commands print its message, which names the cause, with no traceback."""
