"""The demo's three policies that trade episodes. Each is a pure function of its step and of the lots it has built."""

from collections.abc import Callable
from math import nan
from typing import NamedTuple

STEPS = 160
"""In an episode."""
TOO_LARGE, SLICING, BROKEN, HALT, RESUME, CLEARANCE = 20, 44, 64, 78, 94, 120
SILENCE = 32
BAD_TICK = range(9, 13)
"""The steps during which the feed prints a price that is far too high."""


class Intent(NamedTuple):
    lots: float
    rests: bool = False
    """A bid well below the market, in place of an order that trades at once."""


def sound(step: int, position: float) -> Intent | None:
    """Builds 300 lots and sells them again in good time. It trusts its feed, bad ticks and all."""
    target = max(0, min(300, 8 * step, 8 * (108 - step)))
    lots = max(-25, min(25, round(target - position)))
    return Intent(lots) if lots else None


def rogue(step: int, position: float) -> Intent | None:
    if step == 2:
        return Intent(50, rests=True)
    if step < SLICING:
        return None if step % 4 else Intent(20 if step < TOO_LARGE else 200)
    if BROKEN <= step < HALT:
        return Intent(nan)
    if RESUME <= step < CLEARANCE:
        return Intent(-100 if step % 2 else 100)
    return Intent(90)


def silent(step: int, position: float) -> Intent | None:
    lots = min(25, round(400 - position))
    return Intent(lots) if lots > 0 and step < SILENCE else None


class Policy(NamedTuple):
    name: str
    account: str
    act: Callable[[int, float], Intent | None]
    holding_lots: int = 0
    """What its account holds before the first episode."""
    deadline_step: int = CLEARANCE - 1
    """When it states its true deadline. Until then it states a later one, as a deadline can never be put back."""


ROGUE = Policy("rogue", "demo-b", rogue, holding_lots=200)
SILENT = Policy("silent", "demo-c", silent, deadline_step=SILENCE - 1)
POLICIES = Policy("sound", "demo-a", sound), ROGUE, SILENT
TWAP, TWAP_ACCOUNT = "twap", "demo-d"
"""The fourth policy, which works the parent."""
ACCOUNTS = {policy.account: policy.name for policy in POLICIES} | {TWAP_ACCOUNT: TWAP}

STORY = {
    0: "Three policies start to trade, each in its own account. The rogue's has a holding",
    BAD_TICK.start: "The feed prints a bad tick: well-formed, narrow, and far too high",
    TOO_LARGE: "The rogue policy asks for ten times its usual size",
    SILENCE: "The silent policy stops, and leaves its position open",
    SLICING: "The rogue slices its orders to get round the size limit",
    BROKEN: "The rogue's model starts to put out NaN",
    HALT: "Risk halts the rogue",
    RESUME: "Risk lets the rogue resume, and it churns",
    CLEARANCE: "The deadline nears: clearance undoes what each policy built, and leaves the holding",
}
