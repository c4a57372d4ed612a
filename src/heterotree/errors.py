"""The one exception that means "the user's mistake" rather than a bug."""


class InputError(ValueError):
    """Bad input or an unsupported request. The message names the place, cause and remedy."""


class MemoryLimitError(InputError):
    """The work would not fit in memory, so the same request may succeed elsewhere."""


class UnalignedError(InputError):
    """Sequences that were to be an alignment are plainly not one."""
