import pytest

from tests.engine.desk import Desk


@pytest.fixture
def desk():
    """AAA and BBB are held and CCC is flat. The OMS has just listed BBB alone, and the shield has restarted since."""
    desk = Desk(symbols=["AAA", "BBB", "CCC"]).ready(30.0)
    desk.position(5.0, "BBB")
    desk.position(0.0, "CCC")
    desk.save()
    desk.wait(0.001)
    desk.position(5.0, "BBB")
    desk.restart()
    return desk


def test_a_held_book_that_a_whole_list_leaves_out_trades_nothing_until_it_is_named(desk):
    (alert,) = desk.position(0.0, "*", ends_list=True)
    assert (alert.kind, alert.symbol, "has 30" in alert.message) == ("POSITION_MISMATCH", "AAA", True)
    assert desk.position(0.0, "*", ends_list=True) == []
    desk.restart()
    desk.quote()
    assert desk.propose(-30) == (0, "POSITION_UNKNOWN")
    desk.position(0.0)
    assert desk.propose(10) == (10,)


def test_a_star_that_claims_no_whole_list_leaves_held_books_alone(desk):
    assert desk.position(0.0, "*") == []
    desk.quote()
    assert desk.propose(-30) == (-30,)
