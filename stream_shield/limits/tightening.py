"""The ways in which a limit can tighten. Each key in `keys` names one."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, Literal, TypeAlias

Direction: TypeAlias = Literal["tighter", "looser", "either"]
"""`either` is a change that is neither, or could be both. Like `looser`, it needs an approver."""
Rule: TypeAlias = Callable[[Any, Any], Direction]
"""Judges two values that differ. A key that is not set is None."""


def _tighter_if(tighter: bool) -> Direction:
    return "tighter" if tighter else "looser"


def lower(old: float | None, new: float | None) -> Direction:
    return _tighter_if(new is not None and (old is None or new < old))


def higher(old: float | None, new: float | None) -> Direction:
    return _tighter_if(new is not None and (old is None or new > old))


def higher_but_finite(old: float, new: float) -> Direction:
    """An infinite horizon switches clearance off."""
    return higher(None if old == inf else old, None if new == inf else new)


def fewer(old: Sequence[str], new: Sequence[str]) -> Direction:
    return _tighter_if(set(new) < set(old))


def executions(old: str, new: str) -> Direction:
    return _tighter_if(new == "executions")


def neither(old: object, new: object) -> Direction:
    return "either"
