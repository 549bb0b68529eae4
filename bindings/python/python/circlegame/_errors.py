"""The ways in which a call can end without an answer."""


class Error(Exception):
    """There is no answer. That never means "clear". No message repeats an item."""


class UnavailableError(Error):
    """The server cannot be reached, or will not answer now."""


class UntrustedError(Error):
    """The server or its dictionary does not pass the client's policy."""


class ItemError(Error):
    """The item cannot be read, or the dictionary lists no such thing."""


class UsageError(Error):
    """An option or an argument is wrong."""
