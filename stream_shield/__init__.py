"""Hard pre-trade limits for reinforcement-learning policies, inline on Kafka or in process."""

from typing import TYPE_CHECKING, Any

from stream_shield.engine.actions import ExecutionState, SafeAction
from stream_shield.engine.in_process import SafeRLExecutionGuard
from stream_shield.errors import RLSafetyError

if TYPE_CHECKING:
    from stream_shield.engine.simulation import Simulation

__all__ = ["ExecutionState", "RLSafetyError", "SafeAction", "SafeRLExecutionGuard", "Simulation"]


def __getattr__(name: str) -> Any:
    # It loads on first use, since every command imports this package and few need the whole engine.
    if name == "Simulation":
        from stream_shield.engine.simulation import Simulation

        return Simulation
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
