"""A file is written whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_shield.errors import InputError


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends well."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file: give a file's name")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}: make it first")
    with TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)
