"""What the report says and holds. `test_browser.py` opens it."""

import base64
import gzip
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from stream_shield.errors import InputError
from stream_shield.review.archive.incident import IncidentFile
from stream_shield.review.closeness import BANDS
from stream_shield.review.report import figures, page_data
from stream_shield.review.report.figures import ReportFigures
from stream_shield.review.report.html import write_report
from stream_shield.review.report.thinning import Series
from stream_shield.review.selection import Selection
from tests.fixtures.make import play
from tests.limits import limits_text
from tests.review.desk import START, flat_desk, run


def data_of(path, name):
    packed = re.search(f'id="{name}-data">(.*?)<', path.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_the_report_opens_with_what_happened(tmp_path):
    desk = flat_desk(max_inventory=250)
    for qty in 500, 500, 40, 40, 40:
        desk.trade(qty)
    desk.wait(1)
    desk.command("SET_LIMITS", reason="volatile open", limits=limits_text(symbols=["AAA"], max_inventory=200))
    desk.wait(1)
    desk.fill(desk.propose(-10), 20)
    assert write_report(desk, Selection(symbol="AAA"), tmp_path / "r.html") == [
        "The shield intercepted 4 of 6 proposals (66.7%): it vetoed 1 and changed 3. "
        "Most often the order was too large (MAX_ORDER_SIZE, 2 times).",
        "At 07:59:01, desk AAA held 250, which is above its cap of 200. At the end 1 book still held a position.",
        "At 07:59:01, risk set limits version 2: volatile open (max_inventory from 250 to 200 for desk AAA). "
        "At 07:59:02, the shield halted account desk: OVERFILL.",
        "The shield raised 1 alert: OVERFILL (1).",
    ]


def test_of_books_equally_close_to_their_caps_the_first_to_get_there_is_named(tmp_path):
    symbols = [f"S{n:02}" for n in range(30)]
    desk = flat_desk(symbols=symbols)
    for symbol in symbols[17:] + symbols[:17]:
        desk.position(5, symbol=symbol)
    assert "The closest was desk S17, which held 5" in write_report(desk, Selection(), tmp_path / "r.html")[1]


def test_a_stop_from_before_the_window_is_told(tmp_path):
    desk = flat_desk()
    desk.command("HALT", reason="bad model", policy_id="rl")
    desk.wait(2)
    desk.propose(1)
    told = write_report(desk, Selection(since=START + 10**6), tmp_path / "r.html")
    assert "In force from 07:59:00: risk halted policy rl: bad model." in told


def test_a_policy_that_sits_just_inside_a_limit_is_shown_though_it_is_never_intercepted(tmp_path):
    desk = flat_desk()
    for qty in 99, -90, 89, -50, 0:
        desk.trade(qty)
    counts = ReportFigures(desk, Selection()).policies["rl"]
    assert (counts.intercepted, counts.by_limit()["order size"]) == (0, [0, 1, 1, 2, 0])
    assert counts.by_limit()["position cap"] == [4, 0, 0, 0, 0]
    told = write_report(desk, Selection(), tmp_path / "r.html")
    assert "40% of its proposals passed within a tenth of one, most often the order size limit" in told[2]


def test_each_limit_has_its_own_measure_of_closeness():
    account = {"max_gross_exposure": 25_000, "max_orders_per_sec": 1}
    book = {"max_inventory": 120, "max_spread": 0.02, "max_cumulative_qty": 80, "max_daily_qty": 1000, "multiplier": 2}
    desk = flat_desk(account=account, max_order_value=20_000, **book)
    desk.trade(95)
    bands = ReportFigures(desk, Selection()).policies["rl"].by_limit()
    assert {limit: BANDS[counts.index(1)] for limit, counts in bands.items()} == {
        "order size": "90 to 100%",
        "position cap": "75 to 90%",
        "spread": "90 to 100%",
        "episode budget": "over it",
        "daily budget": "under 50%",
        "order value": "90 to 100%",
        "gross exposure": "50 to 75%",  # The 80 that were routed, at 200.02.
        "message rate": "90 to 100%",
    }


@pytest.mark.parametrize("seed", range(5))
def test_thinning_again_and_again_keeps_every_slices_extremes(seed):
    chance = np.random.default_rng(seed)
    times = START + np.cumsum(chance.integers(1, 5000, 20_000))
    rows = np.column_stack([times, chance.standard_cauchy((20_000, 2))])
    rows[chance.random(20_000) < 0.3, 2] = np.nan
    series = Series(3)
    for part in np.array_split(rows, 7):
        series.fresh += map(tuple, part)
        series.thin(100)
    assert len(series.rows) <= 101 * 5 + 1
    # The span is about 50 s, so a hundredth of it rounds up to 2**19 microseconds.
    slices, kept_slices = times >> 19, series.rows[:, 0].astype(int) >> 19
    for number in np.unique(slices):
        whole, kept = rows[slices == number], series.rows[kept_slices == number]
        for extreme in np.fmax, np.fmin:
            np.testing.assert_array_equal(extreme.reduce(whole[:, 1:]), extreme.reduce(kept[:, 1:]))


def test_the_page_says_what_a_format_1_journal_did_not_record(tmp_path):
    old = IncidentFile(Path(__file__).parents[1] / "fixtures" / "format-1" / "incident.avro")
    for archive, is_old in (old, True), (play(), False):
        write_report(archive, Selection(), tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text()
        assert ("in format 1. That did not record" in page, "<td>gross exposure</td>" in page) == (is_old, not is_old)


def test_a_thinned_report_keeps_a_lone_veto_and_a_brief_peak_and_says_that_its_table_is_a_sample(tmp_path, monkeypatch):
    for module in figures, page_data:
        monkeypatch.setattr(module, "SLICES_A_BOOK", 10)
        monkeypatch.setattr(module, "TABLE_ROWS", 60)
    desk = flat_desk()
    for step in range(300):
        desk.quote(ask=105.0 if step == 77 else 100.02)
        for qty in (93, -93) if step == 151 else (1, -1):
            desk.trade(qty)
    write_report(desk, Selection(), path := tmp_path / "r.html")
    (book,) = data_of(path, "plots")["books"]
    assert len(book["holdings"]["at"]) < 100
    assert (max(filter(None, book["holdings"]["position"])), max(book["steps"]["spread"])) == (93, 5)
    assert book["vetoes"]["proposed"] == [1, -1]
    outcomes = data_of(path, "table")["outcome"]
    assert outcomes.count("vetoed") == 2
    assert f"all 2 vetoed, all 0 changed, {len(outcomes) - 2} of 598 passed" in " ".join(path.read_text().split())


def test_a_quiet_stretch_between_two_trades_is_an_empty_window(tmp_path):
    desk = flat_desk()
    desk.trade(10)
    desk.wait(3)
    desk.trade(10)
    with pytest.raises(InputError, match="has nothing from"):
        write_report(desk, Selection(START + 10**6, START + 2 * 10**6), tmp_path / "r.html")


def test_a_window_with_no_decision_still_has_a_report(tmp_path):
    desk = flat_desk()
    desk.position(30, symbol="UNLISTED")
    told = write_report(desk, Selection(), tmp_path / "r.html")
    assert told[:2] == ["No policy made a proposal.", "At the end 1 book still held a position."]


def test_a_missing_extra_gets_the_install_command(monkeypatch, capfd):
    monkeypatch.delitem(sys.modules, "stream_shield.review.report.html")
    monkeypatch.delitem(sys.modules, "stream_shield.pages.html")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    code, _, error = run(capfd, "report")
    assert (code, error.count("\n"), 'pip install ".[report]"' in error) == (1, 1, True)
