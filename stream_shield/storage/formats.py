"""The format version: the first byte of every value on the state and journal topics."""

from typing import Final

from stream_shield.errors import NewerFormatError, ShieldError

FORMAT: Final = 2
VERSION: Final = bytes([FORMAT])


def split_format(value: bytes | None, what: str) -> tuple[int, memoryview]:
    """The value's format, which is one that this release reads, and what follows it."""
    if not value or not 1 <= value[0] <= FORMAT:
        raise NewerFormatError(
            f"{what} has format version {value[0] if value else 'none'}, and this release reads 1 to {FORMAT}: "
            "upgrade stream-shield, or find what else writes to this topic"
        )
    return value[0], memoryview(value)[1:]


def unreadable(what: str, error: Exception, remedy: str) -> ShieldError:
    """A name that this release does not know is most likely a later release's, and not damage."""
    if any(words in str(error) for words in ("unknown field", "Invalid value", "Invalid enum value")):
        return NewerFormatError(f"{what} holds what this release cannot honour ({error}): upgrade stream-shield")
    return ShieldError(f"{what} is damaged ({error}): {remedy}")
