"""What servefit raises and warns."""

__all__ = ["Error", "InputError", "ResultWarning", "Unavailable"]


class Error(Exception):
    """A run that gave no result. The message names the place, the cause and the fix."""


class InputError(Error, ValueError):
    """A bad value, an invalid layout or an unreadable file."""


class Unavailable(Error, RuntimeError):
    """A sound request that could not be carried out, such as a failed download."""


class ResultWarning(UserWarning):
    """Something to know before trusting a result, such as an overloaded fleet."""
