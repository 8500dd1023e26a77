"""Replay and verification, on journals made with no broker."""

import json
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from stream_shield.errors import InputError, ShieldError
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Decision, Order
from stream_shield.review.archive.incident import IncidentFile
from stream_shield.review.archive.pages import begins_at
from stream_shield.review.replay.replay import Replay
from stream_shield.review.replay.verify import verify
from stream_shield.review.selection import Selection, time_of
from stream_shield.review.times import parse_time, zone_named
from stream_shield.storage.journal import decode_page
from stream_shield.wire.lines import output_line
from tests.limits import limits_text
from tests.review.desk import START, Desk, random_desk, run

BUSY = limits_text(max_inventory=300, terminal_horizon_sec=2, clearance_grace_sec=2, max_cumulative_qty=1500)


def lines(archive, **selection):
    return [output_line(message) for batch in Replay(archive, Selection(**selection)).outputs() for message in batch]


def three_trades():
    """Decisions at 30, 50 and 70 ms."""
    desk = Desk(limits_text())
    desk.position(0)
    desk.quote()
    for qty in 10, 500, float("nan"):
        desk.trade(qty)
    return desk


@pytest.mark.parametrize("seed", range(3))
def test_any_window_of_an_incident_file_gives_what_the_shield_gave(seed, tmp_path):
    desk = random_desk(BUSY, seed)
    assert any(isinstance(m, Decision) and m.policy_id == "shield" for m in desk.outputs)
    file = IncidentFile(desk.saved(tmp_path / "all.avro"))
    assert lines(file) == [*map(output_line, desk.outputs)]
    for first, last in (100, 130), (250, 350):
        since, until = time_of(desk.outputs[first]), time_of(desk.outputs[last])
        assert next(file.pages(0, since)).page.number > 0, "it starts from a snapshot"
        expected = [output_line(m) for m in desk.outputs if since <= time_of(m) < until]
        assert lines(file, since=since, until=until) == expected
        assert verify(Replay(file, Selection(since, until))).differences == 0


def test_filters_choose_by_account_symbol_policy_and_episode(tmp_path, capfd):
    desk = Desk(limits_text(accounts=("desk", "fund")))
    desk.position(0, symbol="*")
    desk.position(0, account="fund", symbol="*")
    desk.quote()
    desk.trade(1)
    desk.trade(2, policy_id="rl2")
    desk.trade(3, account="fund", episode_id="f1")
    desk.position(9, account="fund")
    desk.quote(symbol="BBB")
    desk.trade(4, symbol="BBB")
    path = desk.saved(tmp_path / "i.avro")

    def found(*flags):
        printed = map(json.loads, run(capfd, "replay", path, *flags)[1].splitlines())
        return [line.get("safe_qty") or line["kind"] for line in printed if line["type"] != "order"]

    assert found("--account", "desk") == [1, 2, 4]
    assert found("--symbol", "BBB") == [4]
    assert found("--policy", "rl2", "--account", "desk") == [2]
    assert found("--episode", "f1") == [3, "POSITION_MISMATCH"]
    assert found("--episode", "e1") == [1, 2, 4]


def test_nan_is_no_difference_from_nan(tmp_path, capfd):
    path = three_trades().saved(tmp_path / "i.avro")
    assert run(capfd, "replay", path, "--verify") == (0, "No difference in 3 decisions and 2 orders.\n", "")


@pytest.mark.parametrize(
    ("tamper", "subject", "finding"),
    [
        (lambda out: out.__setitem__(2, replace(out[2], safe_qty=99.0)), "decision 2 ", "safe_qty is 100.0 in the"),
        (lambda out: out.__setitem__(3, replace(out[3], limit_price=1.0)), "order desk-2 ", "limit_price is 100.52"),
        (lambda out: out.__setitem__(4, replace(out[4], proposed_qty=0.0)), "decision 3 ", "proposed_qty is nan"),
        (lambda out: out.pop(2), "decision 2 ", "it was not committed"),
        (lambda out: out.insert(2, replace(out[1])), "order desk-1 ", "it was committed"),
        (lambda out: out.append(replace(out[4], decision_no=4)), "decision 4 ", "it was committed"),
    ],
)
def test_verify_names_a_changed_missing_doubled_or_extra_message(tamper, subject, finding, tmp_path, capfd):
    desk = three_trades()
    assert [*map(type, desk.outputs)] == [Decision, Order, Decision, Order, Decision]
    tamper(desk.outputs)
    code, out, _ = run(capfd, "replay", desk.saved(tmp_path / "i.avro"), "--verify")
    assert (code, out[:13]) == (1, "1 difference ")
    assert subject in out
    assert finding in out


def test_verify_names_the_earliest_of_several_differences(tmp_path, capfd):
    desk = three_trades()
    desk.outputs[4].penalty_applied = 1.0
    del desk.outputs[1]
    verdict = json.loads(run(capfd, "replay", desk.saved(tmp_path / "i.avro"), "--verify", "--json")[1])
    assert (verdict["differences"], verdict["first"]["at"]) == (2, START + 30_000)


def test_a_gap_is_reported_unless_the_window_ends_before_it():
    desk = three_trades()
    lost = next(n for n, page in enumerate(map(decode_page, desk.journal)) if begins_at(page) == START + 60_000)
    del desk.journal[lost]
    with pytest.raises(ShieldError, match=f"has a gap: page {lost + 1} follows page {lost - 1}"):
        lines(desk)
    assert len(lines(desk, until=START + 50_000)) == 2


def test_an_expired_journal_starts_at_its_first_snapshot_and_refuses_an_earlier_window():
    desk = three_trades()
    desk.snapshot()
    desk.trade(7)
    del desk.journal[:3]
    replay = Replay(desk, Selection())
    verdict = verify(replay)
    assert (replay.has_expired, verdict.decisions, verdict.differences) == (True, 1, 0)
    with pytest.raises(InputError, match=r"has expired .* holds 2027-01-15T07:59:00.070001Z to .*00.090000Z"):
        lines(desk, since=START)


@pytest.mark.parametrize("command", [["replay"], ["replay", "--verify"], ["report"], ["export", "--tables", "t"]])
@pytest.mark.parametrize("flags", [["--from", "2027-01-16"], ["--to", "2020-01-01"], ["--account", "nobody"]])
def test_an_empty_window_says_what_is_held(command, flags, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, error = run(capfd, command[0], three_trades().saved(tmp_path / "i.avro"), *command[1:], *flags)
    assert (code, out) == (2, "")
    assert "it holds 2027-01-15T07:59:00.000000Z to 2027-01-15T07:59:00.070000Z" in error
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["i.avro"]


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("now", 0),
        ("-15m", -900),
        ("−15 min", -900),
        ("1h30m ago", -5400),
        ("now-2d", -172_800),
        ("-1.5s", -1.5),
        ("2027-01-15T08:00:00Z", 60),
        ("2027-01-15t08:00:00.25z", 60.25),
        ("2027-01-15 08:00 UTC", 60),
        ("2027-01-15 9:00 +01:00", 60),
        ("2027-01-15T03:00", 60),
        (" 2027-01-15  3:00:00 ", 60),
        ("2027-01-15", -10_740),
        ("2027-01-15-05:00", -10_740),
        ("3:00", 60),
        ("08:00Z", 60),
        ("1799999941000000", 1),
    ],
)
def test_times_are_read_as_people_type_them(typed, seconds):
    assert parse_time(typed, ZoneInfo("America/New_York"), START) == START + seconds * SECOND


@pytest.mark.parametrize("typed", ["", "01/02/2027", "yesterday", "15", "-15", "25:00", "2027-01-15 08:00 EST", "-5ms"])
def test_what_is_not_plainly_a_time_is_refused_with_examples(typed):
    with pytest.raises(InputError, match="write it like"):
        parse_time(typed, UTC, START)


@pytest.mark.parametrize("typed", ["2026-11-01 01:30", "2027-03-14 02:30"])
def test_a_time_that_the_clocks_repeat_or_skip_is_refused(typed):
    with pytest.raises(InputError, match="add its offset"):
        parse_time(typed, zone_named("America/New_York"), START)


def test_a_relative_time_is_not_taken_for_a_flag(capfd):
    code, _, error = run(capfd, "replay", "--from", "-5m", "--to", "-15m")
    assert (code, "the window is empty" in error) == (2, True)
