"""The mark that a book starts from when its account gains portfolio limits, or its partition a new owner."""

import pytest

from tests.engine.desk import Desk
from tests.limits import limits_text


@pytest.mark.parametrize(
    "quotes",
    [
        [(3, 0, 100, 10), (9, 0.25, 50, 0.1), (2, 0.1, 100, 0.1)],
        [(1, 0.3, 100, 0.1), (3, 0.2, 100, 0.1), (4, 0, 100, 10), (2, 0.25, 50, 0.1)],
    ],
    ids=["not the highest number", "not the last to arrive"],
)
def test_behind_a_wide_quote_it_is_the_mid_of_the_newest_narrow_one(quotes):
    desk = Desk().ready()
    desk.position(100.0, "BBB")
    for seq, age, mid, half_spread in quotes:
        desk.quote(mid - half_spread, mid + half_spread, symbol="BBB", seq=seq, age=age)
    desk.command("SET_LIMITS", limits=limits_text(account={"max_gross_exposure": 12_000}))
    desk.quote(99.99, 100.01)
    # 100 of BBB at 100 leave 2,000.
    assert desk.propose(100) == (20, "GROSS_EXPOSURE")
