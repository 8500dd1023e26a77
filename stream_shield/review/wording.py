"""Counts and shares in words."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(part: int, whole: int) -> str:
    """Never 0% or 100% unless it is exactly that."""
    share = 100 * part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%".replace(".0%", "%")


def quantity(qty: float) -> str:
    return f"{qty:,.15g}"
