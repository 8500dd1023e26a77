"""The numbers that callers pass, as doubles."""

from typing import SupportsFloat


def as_double(value: SupportsFloat) -> float:
    """A NumPy float32 stands for its own shortest decimal. Widened, its 0.7 would be 0.69999999, and lose a lot."""
    if type(value) is float:
        return value
    if hasattr(value, "detach"):  # A PyTorch tensor.
        value = value.detach().cpu().numpy()
    is_narrow = getattr(getattr(value, "dtype", None), "char", None) in ("e", "f")
    return float(str(value.reshape(())[()])) if is_narrow else float(value)  # type: ignore[attr-defined]


def as_double_or_none(value: SupportsFloat | None) -> float | None:
    return None if value is None else as_double(value)
