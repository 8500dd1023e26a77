"""The report in a real browser that has no network."""

import shutil

import pytest

from stream_shield.model.messages import Trace
from stream_shield.review.report.html import write_report
from stream_shield.review.selection import Selection
from stream_shield.review.times import zone_named
from tests.limits import limits_text
from tests.review.desk import Desk, flat_desk

pytestmark = pytest.mark.programs

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>{{7*7}}</a>"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a desk's report. An error, a dialog or a request for anything else fails the test."""
    context = browser.new_context(offline=True, timezone_id="Asia/Tokyo", viewport={"width": 1300, "height": 1400})
    page, path, faults = context.new_page(), tmp_path / "report.html", []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))

    def opened(desk, **selection):
        write_report(desk, Selection(**selection), path)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield opened
    context.close()
    assert faults == []


def trading_day():
    """Steps 1 to 4 come a minute apart, from 07:59 UTC."""
    desk = flat_desk(max_inventory=150, max_cumulative_qty=1000, max_quote_age_sec=600)
    for qty, trace in (70.5, None), (500, Trace(f"00-{TRACE_ID}-00f067aa0ba902b7-01")), (10, None):
        desk.trade(qty, trace=trace)
        desk.wait(60)
    desk.quote(symbol="BBB")
    desk.trade(-7, symbol="BBB")
    return desk


def steps(page):
    return page.locator(".decision td:nth-child(5)").all_inner_texts()


def chain(page, step):
    page.locator(".decision").nth(steps(page).index(step)).click()
    return " ".join(page.locator(".decision.open + .chain").last.inner_text().split())


def test_a_search_finds_a_decision_and_shows_its_chain_guard_by_guard(show):
    page = show(trading_day())
    assert "Lot rounding rounded: 70.5 → 70 Message rate passed" in chain(page, "1")
    assert "Seen 160. Quantity 10 → 0. Budgets not reached" in chain(page, "3")
    page.fill("#search", TRACE_ID[:8].upper())
    assert steps(page) == ["2"]
    told = chain(page, "2")
    assert f"Trace id {TRACE_ID} Admission passed Terminal clearance passed Spread passed" in told
    assert "Limit 100. Seen 500. Quantity 500 → 100. Position cap POSITION_CAP" in told
    assert "Limit 150. Seen 170. Quantity 100 → 80. Budgets passed" in told
    page.fill("#search", "")
    page.select_option("#outcome", "vetoed")
    assert steps(page) == ["3"]


def test_dragging_one_plot_zooms_them_all_and_the_table_in_the_reports_own_zone(show):
    page = show(trading_day(), zone=zone_named("America/New_York"))
    box = page.locator("#position .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 50, steps=5)
    page.mouse.up()
    page.wait_for_selector("#found:has-text('1 of 4')")
    assert page.locator(".decision td").first.inner_text() == "03:00:00.060"
    assert "03:00:00" in page.locator("#spread .xaxislayer-above").text_content()
    assert (
        page.evaluate("new Set([...document.querySelectorAll('.plot')].map(p => `${p.layout.xaxis.range}`)).size") == 1
    )
    page.click("#reset")
    assert steps(page) == ["1", "2", "3", "4"]


def test_each_book_has_its_own_plots(show):
    page = show(trading_day())
    last_position = "document.getElementById('position').data.find(trace => trace.name == 'position').y.at(-1)"
    assert (page.evaluate(last_position), page.locator("#orders .trace").last.locator(".point").count()) == (150, 1)
    page.select_option("#book", "desk BBB")
    assert page.evaluate(last_position) == -7


def test_an_absurd_proposal_is_drawn_at_the_edge_with_its_size(show):
    desk = flat_desk()
    desk.trade(-1e308)
    trace = "document.getElementById('orders').data.find(trace => trace.name.includes('off the scale'))"
    assert show(desk).evaluate(f"[{trace}.y, {trace}.text]") == [[-1000], ["-1e+308"]]


def test_markup_in_a_name_or_a_reason_stays_text(show):
    desk = flat_desk()
    desk.propose(float("inf"), policy_id="<b>x</b>", episode_id=MARKUP)
    desk.trade(500, episode_id=MARKUP)
    desk.command("HALT", by=MARKUP, reason=MARKUP)
    desk.propose(1, episode_id=MARKUP)
    page = show(desk)
    for place in "#story", "#event-list", "#decisions":
        assert MARKUP in page.locator(place).inner_text()
    assert "<b>x</b>" in page.locator("#rates .legendtext").all_text_contents()
    page.evaluate("Plotly.Fx.hover('events', [{curveNumber: 1, pointNumber: 0}])")
    assert "<a href='x'>" in page.locator("#events .hovertext").text_content()
    assert page.locator("img, a").count() == 0


def test_a_report_with_no_decision_opens(show):
    assert show(Desk(limits_text())).inner_text("#found") == "0 of 0"


def test_a_code_of_another_release_is_shown_with_its_numbers(show):
    desk = flat_desk()
    desk.trade(500)
    decision = desk.outputs[0]
    decision.reason_codes, decision.checks[0].code = ("RETIRED",), "RETIRED"
    told = chain(show(desk), "1")
    assert "Order size no code" in told
    assert "Other RETIRED: a code of another release. Limit 100. Seen 500. Quantity 500 → 100." in told
