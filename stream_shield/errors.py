"""The errors that reach users. Each message names the cause and the remedy."""


class ShieldError(Exception):
    """A failure that the user can act on. The command line prints it and exits with 1."""


class InputError(ShieldError, ValueError):
    """Bad usage or bad input. The command line prints it and exits with 2."""


class NewerFormatError(ShieldError):
    """Something stored that this release cannot honour in full. It stops, rather than go on with a part."""


class RLSafetyError(InputError):
    """A limit that cannot be enforced as given."""
