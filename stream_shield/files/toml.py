"""Says what is wrong with a TOML file, by its keys."""

import difflib
import tomllib
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from stream_shield.errors import InputError


def parse_toml(text: str, what: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid TOML: {error}") from None


def faults_of(error: ValidationError, names: Iterable[str], table: str = "") -> list[str]:
    """One line for each fault. An unknown key comes with a close one of `names`, if any. No line repeats a value."""
    faults = []
    for fault in error.errors():
        key = ".".join(map(str, (table, *fault["loc"]) if table else fault["loc"]))
        if fault["type"] == "extra_forbidden":
            problem = unknown_key(str(fault["loc"][-1]), names)
        elif fault["type"] == "missing":
            problem = "is required"
        else:
            problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
        faults.append(f"{key}: {problem}")
    return faults


def unknown_key(key: str, names: Iterable[str]) -> str:
    nearest = close_name(key, names)
    return f"unknown key; the nearest valid one is {nearest}" if nearest else "unknown key"


def close_name(key: str, names: Iterable[str]) -> str | None:
    """The name of which `key` could be a misspelling, or a shortening by whole words, such as `tick`."""
    names, words = list(names), set(key.lower().split("_"))
    close = difflib.get_close_matches(key.lower(), names, n=1, cutoff=0.8)
    longer = [name for name in names if words < set(name.split("_"))]
    return close[0] if close else longer[0] if len(longer) == 1 else None
