"""Reviewing what the shield did: incident files, audit tables, the report, the live view, and replay.

Only `replay` runs the engine. The rest reads what was committed, so a change of rules cannot rewrite an old incident.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from stream_shield.errors import ShieldError


@contextmanager
def report_extra() -> Iterator[None]:
    """Import `review.report` inside this, so that a missing library gives the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = 'run `pip install ".[report]"` in a clone of stream-shield'
        raise ShieldError(f"the report needs {error.name}, which is not installed: {remedy}") from None
