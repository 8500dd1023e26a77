"""What the in-process guard takes and gives."""

from msgspec import Struct

from stream_shield.errors import RLSafetyError
from stream_shield.model.exact import LARGEST
from stream_shield.model.messages import Check


class ExecutionState(Struct, frozen=True, gc=False):
    """What the policy acted on. A bad limit raises `RLSafetyError`; bad market data is the guard's to veto."""

    current_inventory: float
    max_inventory: float
    bid: float
    ask: float
    time_remaining_sec: float
    max_spread: float

    def __post_init__(self) -> None:
        try:
            if 0 <= self.max_inventory <= LARGEST and 0 <= self.max_spread <= LARGEST:
                return
        except TypeError:
            pass
        raise RLSafetyError(
            f"max_inventory and max_spread must be numbers from 0 to {LARGEST:g}, "
            f"not {self.max_inventory!r} and {self.max_spread!r}"
        )


class SafeAction(Struct, frozen=True, gc=False):
    """Route `safe_qty`. Train on `proposed_qty` with `shaped_reward`."""

    proposed_qty: float
    safe_qty: float
    shaped_reward: float
    penalty_applied: float = 0.0
    reason_codes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    data_problems: str | None = None

    @property
    def is_intercepted(self) -> bool:
        return bool(self.reason_codes)

    @property
    def is_data_integrity_failure(self) -> bool:
        return self.data_problems is not None

    @property
    def interception_reason(self) -> str | None:
        """Text that names every problem, or None."""
        if self.data_problems is not None:
            return f"{self.reason_codes[0]}: {self.data_problems}"
        return "; ".join(map(_described, self.checks)) or None


def _described(check: Check) -> str:
    return f"{check.code}: {check.seen} against the limit {check.limit}, so {check.qty_before} became {check.qty_after}"
