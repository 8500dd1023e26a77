from stream_shield.model.messages import Command
from stream_shield.review.events import limits_event


def test_limits_tightened_without_a_reason_are_told_without_a_stray_colon():
    texts = [limits_event(0, Command("SET_LIMITS", "risk", reason, 0), 2, []).text for reason in ("", "thin market")]
    assert texts == ["risk set limits version 2", "risk set limits version 2: thin market"]
