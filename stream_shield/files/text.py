"""Users' text on its way in from a file and out to a terminal."""

from pathlib import Path

from stream_shield.errors import InputError

MAX_TEXT_BYTES = 4_000_000


def read_text(path: Path) -> str:
    """A small UTF-8 file, such as limits or settings."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def printable(text: str) -> str:
    """The text with terminal escapes and other control characters spelt out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
