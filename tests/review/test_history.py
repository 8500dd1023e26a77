"""The history is read from the record. Each decision states its book, which is a check on all that was read before."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from stream_shield.model.messages import Decision
from stream_shield.review.archive.incident import IncidentFile
from stream_shield.review.archive.journal_window import JournalWindow
from stream_shield.review.history import format_1
from stream_shield.review.history.listener import Listener
from stream_shield.review.history.reader import History
from stream_shield.review.report.figures import ReportFigures
from stream_shield.review.report.html import write_report
from stream_shield.review.selection import Selection, time_of
from stream_shield.storage.journal import decode_page, encode_page
from tests.limits import limits_text
from tests.review.desk import flat_desk, random_desk

OLD = Path(__file__).parents[1] / "fixtures" / "format-1-reports"
BUSY = limits_text(
    max_inventory=300, terminal_horizon_sec=2, clearance_grace_sec=2, max_cumulative_qty=1500, max_daily_qty=9000
)
DAY = 86_400 * 10**6


class Checker(Listener):
    """Collects each field in which a decision differs from its book as the history last told it."""

    def __init__(self, archive, **selection):
        self.told, self.differences, self.checked, self.previous = {}, [], 0, None
        self.history = History(JournalWindow(archive, Selection(**selection)), self)
        list(self.history.read())

    def __getattr__(self, name):
        return lambda *_: None

    def window_opened(self, books, stops):
        for book in books:
            self.book_changed(0, book)

    def book_changed(self, at, book):
        self.told[book] = dict(vars(book))

    def decided(self, decision, book, valued):
        told, names = self.told[book], ["position", "working_buy_qty", "working_sell_qty"]
        # A proposal may itself open an episode or turn the day.
        names += ["episode_budget_left"] * (decision.episode_id == told["episode_id"])
        names += ["daily_budget_left"] * (decision.decided_at // DAY == (self.previous or decision).decided_at // DAY)
        for name in names:
            ours = max(0, told[name]) if "budget" in name and told[name] else told[name]
            if ours != getattr(decision, name):
                self.differences.append((decision.step, name, ours, getattr(decision, name)))
        self.checked, self.previous = self.checked + 1, decision
        self.book_changed(0, book)


def test_the_executions_of_a_format_1_journal_are_booked_as_its_shield_booked_them():
    random, scripted = (Checker(IncidentFile(OLD / f"{name}.avro")) for name in ("random", "scripted"))
    assert (random.differences, random.checked > 150) == ([], True)
    # A day-old fill is repeated there. The shield had forgotten the order, and the history still knows it.
    assert (scripted.differences, scripted.checked) == ([(30, "position", 27, None)], 31)


def test_dropping_old_orders_keeps_those_that_work(monkeypatch):
    monkeypatch.setattr(format_1, "MAX_ORDERS", 2)
    assert Checker(IncidentFile(OLD / "random.avro")).differences == []


def test_a_format_1_window_lacks_the_decisions_since_its_snapshot_and_says_unknown_where_it_must():
    checker = Checker(IncidentFile(OLD / "random-window.avro"))
    assert {ours for _, _, ours, _ in checker.differences} == {None}
    assert "position" not in {name for _, name, _, _ in checker.differences}
    assert "lacks the decisions from just before the window" in " ".join(checker.history.omissions())


@pytest.mark.parametrize("seed", range(3))
def test_any_window_of_a_new_incident_file_knows_its_books_from_the_start(seed, tmp_path):
    desk = random_desk(BUSY, seed, steps=150)
    for since in 0, time_of(desk.outputs[len(desk.outputs) // 2]):
        checker = Checker(IncidentFile(desk.saved(tmp_path / f"{since}.avro", since=since)))
        assert (checker.differences, checker.checked > 50) == ([], True)


def test_a_fill_and_a_decision_of_one_transaction_keep_their_order(tmp_path):
    desk = flat_desk()
    for qty in 100, -100, 30:
        order = desk.propose(qty)
        desk.now -= 10_000
        desk.fill(order)
        desk.now -= 10_000
    (book,) = [each for each in ReportFigures(desk, Selection()).books.values() if each.decisions]
    assert (book.peak, book.last) == (100, 30)


def test_a_missing_decision_is_owned_up_to_and_an_extra_one_is_counted(tmp_path):
    desk = flat_desk()
    for qty in 10, 20, 30:
        desk.trade(qty)
    first, second, _ = (message for message in desk.outputs if isinstance(message, Decision))
    desk.outputs.insert(0, replace(first, partition=1, position=900.0))
    told = write_report(desk, Selection(), tmp_path / "r.html")
    assert ("judged 4 proposals" in told[0], "which held 60 " in told[1]) == (True, True)
    desk.outputs.remove(second)
    told = write_report(desk, Selection(), tmp_path / "r.html")
    assert ("judged 3 proposals" in told[0], "which held 60 " in told[1]) == (True, True)
    assert "the journal has 1 proposal whose decision is missing" in told[-1]


def test_an_alert_goes_with_the_episode_that_its_book_was_in():
    desk = flat_desk()
    desk.trade(10)
    desk.position(0)
    desk.trade(10, episode_id="e2")
    desk.report("FILLED", order_id="manual-1", side="BUY", cum_qty=5.0)
    desk.report("FILLED", symbol="BBB", order_id="manual-2", side="BUY", cum_qty=5.0)
    for episode, kind in ("e1", "POSITION_MISMATCH"), ("e2", "EXTERNAL_FILL"):
        assert ReportFigures(desk, Selection(episode=episode)).timeline.counts == {
            ("limits", "SET_LIMITS"): 1,
            ("alerts", kind): 1,
        }


def test_the_history_carries_on_across_an_upgrade_with_orders_working():
    """The journal's first pages are of format 1, with no events, and their order fills after the upgrade."""
    desk = flat_desk()
    order = desk.propose(100, limit_price=100.0)
    desk.fill(order, 30, "PARTIALLY_FILLED")
    desk.propose(0)
    pages = map(decode_page, desk.journal)
    desk.journal = [encode_page(replace(page, format=1, entries=page.inputs())) for page in pages]
    desk.fill(order, 70, "CANCELED")
    desk.propose(0)
    checker = Checker(desk)
    assert (checker.differences, checker.previous.position) == ([], 70)
    assert "in format 1" in checker.history.omissions()[0]


def test_a_bust_a_revived_order_and_a_split_are_told_as_the_shield_booked_them():
    desk = flat_desk(max_cumulative_qty=1000)
    desk.propose(0)
    order = desk.propose(100, limit_price=100.0)
    for qty, status in (
        (60, "PARTIALLY_FILLED"),
        (40, "CORRECTED"),
        (40, "DONE_FOR_DAY"),
        (50, "PARTIALLY_FILLED"),
        (50, "CANCELED"),
    ):
        desk.fill(order, qty, status)
        desk.propose(0)
    desk.report("SPLIT", position=100.0, split_ratio=2.0, by="ops", reason="2 for 1")
    desk.propose(0)
    checker = Checker(desk)
    assert (checker.differences, checker.previous.position) == ([], 100)
