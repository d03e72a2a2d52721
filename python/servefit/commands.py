"""One function for each command of the core. Their types are in commands.pyi."""

from servefit._calls import FUNCTIONS

globals().update(FUNCTIONS)
__all__ = list(FUNCTIONS)
