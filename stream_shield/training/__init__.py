"""Train policies against the shield: Gymnasium environments and wrappers, risk objectives, evaluation.

Names load on first use, so that the demo can use `venue` without the training extra.
"""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stream_shield.errors import ShieldError

if TYPE_CHECKING:
    from stream_shield.training.api import *  # noqa: F403


class MissingExtraError(ShieldError, ImportError):
    """A package of the training extra is not installed."""


@contextmanager
def training_extra() -> Iterator[None]:
    """Wrap imports in this, so that a missing package gives an error that says how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed: run `pip install ".[training]"` in a clone of stream-shield'
        ) from None


def __getattr__(name: str) -> Any:
    # `from stream_shield.training import venue` asks here first, and must not load the extra.
    if not name.startswith("_") and importlib.util.find_spec(f"{__name__}.{name}") is None:
        with training_extra():
            api = importlib.import_module(f"{__name__}.api")
        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
