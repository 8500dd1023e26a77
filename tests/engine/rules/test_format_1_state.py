"""Whose a position is, in state that format 1 stored without a baseline."""

import json

import pytest

from tests.engine.desk import START
from tests.engine.rules.trading import Trading

ONE = 10**9
KEY = b'["book","desk","AAA"]'


def upgraded(position, episode):
    """The book's record is format 1's, as it is on the topic until the book next changes."""
    desk = Trading()
    desk.save()
    assert KEY in desk.stored
    book = ["AAA", position * ONE, True, False, START, 0, episode, START, 0, 0, None, False, 0, "desk", None, 0, START]
    desk.stored[KEY] = b"\x01" + json.dumps(book).encode()
    desk.restart()
    return desk


def episode(left, clearing=False, abandoned=False):
    return ["e1", 1, START + left * 1_000_000, {"rl": 0}, 0, 100 * ONE, START, 0, clearing, left <= 0, False, abandoned]


@pytest.mark.parametrize(("left", "clearing", "second"), [(100, False, 93), (30, True, 23), (-10, True, 1)])
def test_a_position_in_a_live_episode_counts_as_that_episode_s(side, left, clearing, second):
    desk = upgraded(80 * side, episode(left, clearing))
    if left <= 0:
        # It is overdue, so the slice leaves with the restart.
        assert [each.safe_qty for each in desk.step() if hasattr(each, "safe_qty")] == [-80 * side]
    else:
        assert desk.run(200) == [(second, -80 * side)]


@pytest.mark.parametrize("old", [None, episode(-10), episode(-100, True, True)], ids=["none", "ended", "abandoned"])
def test_any_other_is_a_holding(side, old):
    desk = upgraded(80 * side, old)
    assert desk.run(5) == []
    assert desk.build(10 * side, episode_id="e2").cleared() == -10 * side
