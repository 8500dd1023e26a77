"""The limits that an account or a book keeps after the limits file has dropped it, to and from their stored form."""

from collections.abc import Mapping
from math import inf
from typing import Any, TypeAlias

LastLimits: TypeAlias = dict[str, Any]
"""JSON has no infinity, so None stands for it."""


def to_last_limits(settings: Mapping[str, Any]) -> LastLimits:
    return {key: None if value == inf else value for key, value in settings.items()}


def from_last_limits(stored: LastLimits) -> dict[str, Any]:
    return {key: inf if value is None else value for key, value in stored.items()}
