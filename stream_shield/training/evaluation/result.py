"""What an evaluation is asked, and what it finds. `evaluate --json` prints an `Evaluation` field by field."""

from dataclasses import dataclass
from typing import Any, Literal

from stream_shield.model.messages import Side
from stream_shield.training.evaluation.gate import Verdict
from stream_shield.training.evaluation.scores import Scenario


@dataclass(frozen=True, kw_only=True)
class Task:
    """The parent to work in each window. The fields that `QuoteEnv` also takes mean the same there."""

    side: Side
    qty: float
    over_sec: float
    step_sec: float = 10.0
    choices: tuple[float | tuple[float, float], ...] | None = None
    must_complete: bool = True
    max_participation: float | None = None
    account: str | None = None
    symbol: str | None = None
    period: Literal["train", "test", "all"] = "test"
    test_share: float = 0.3
    max_gap_sec: float = 60.0
    max_windows: int = 200
    urgency: float = 3.0
    """κT of the almgren-chriss policy."""
    seed: int = 0


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    release: str
    policy: str
    task: Task
    fill_model: dict[str, Any]
    quotes: Source
    limits: Source
    window_starts: list[int]
    notes: list[str]
    scenarios: list[Scenario]
    """The market as recorded, and then under each stress."""
    gate: list[Verdict]
    passed: bool | None
    """None if no threshold was given."""
