"""Hard pre-trade limits for reinforcement-learning policies, inline on Kafka or in process."""

from stream_shield.engine.actions import ExecutionState, SafeAction
from stream_shield.engine.in_process import SafeRLExecutionGuard
from stream_shield.errors import RLSafetyError

__all__ = ["ExecutionState", "RLSafetyError", "SafeAction", "SafeRLExecutionGuard"]
