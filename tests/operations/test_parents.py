"""`parents`, and what `status` and `resume` make of them."""

import pytest
from msgspec.structs import replace

from stream_shield.cli.options.times import time_to_come
from stream_shield.errors import InputError
from stream_shield.model.exact import SECOND

PLACE = ["parents", "place", "--account", "desk", "--symbol", "AAA", "--policy", "rl", "--end", "+1h", "--by", "pm"]


def test_a_parent_is_placed_worked_amended_and_cancelled(rig, cli):
    rig.init().position(0)
    rig.quote(99.99, 100.01)
    rig.start()
    assert cli(*PLACE, "--sell", 400, "--id", "p1", "--limit-price", 99, "--must-complete").code == 0
    rig.decide(-100, parent_id="p1")
    rig.report(replace(rig.wait_for("orders")[0], limit_price=99.95), "FILLED", 100)
    (row,) = cli("parents", "list", "--json").json["parents"]
    assert (row["state"], row["filled_qty"], row["avg_price"], row["arrival_price"]) == ("working", 100, 99.95, 100)
    assert row["cost_bps"] == pytest.approx(5)
    assert "desk p1 SELL 400 AAA at 99 rl working 100 0 25%" in " ".join(cli("status").rows)

    again = cli(*PLACE, "--buy", 1, "--id", "p1")
    assert (again.code, "already" in again.err) == (2, True)
    amended = cli("parents", "amend", "p1", "--limit-price", "none", "--max-participation", "7%", "--json").json[
        "parent"
    ]
    kept = {"revision": 2, "qty": 400, "limit_price": None, "max_participation": 0.07, "must_complete": True}
    assert {key: amended[key] for key in kept} == kept
    rig.command("HALT", policy_id="rl")
    assert cli("parents", "list", "--json").json["parents"][0]["state"] == "halted"
    rig.command("RESUME", policy_id="rl")
    assert cli("parents", "cancel", "p1", "--json").json["parent"]["state"] == "cancelled"
    assert cli("parents", "list").out == "0 open, and 1 ended in the last day, which --all lists.\n"
    assert rig.decide(-1, parent_id="p1").reason_codes == ("PARENT_INACTIVE",)


def test_what_the_shield_refuses_or_cannot_fit_is_said(rig, cli):
    rig.init().position(0)
    rig.start()
    refused, too_large = cli(*PLACE, "--buy", 5, "--symbol", "NONE"), cli(*PLACE, "--buy", 5000)
    assert (refused.code, "the limits have no such book" in refused.err) == (1, True)
    assert (too_large.code, "the cap is 1,000" in too_large.err) == (0, True)
    assert [cli(*PLACE, "--buy", qty).code for qty in ("nan", "0", "-5")] == [2, 2, 2]
    assert cli("parents", "cancel", "unheard-of").code == 2
    assert len(rig.read("parents")) == 2


def test_with_the_shield_down_a_parent_waits_and_a_resume_lets_a_stopped_one_go_on(rig, cli):
    rig.init().position(0)
    placed = cli(*PLACE, "--buy", 5, "--id", "p1", "--wait", 0)
    assert (placed.code, "NOT YET APPLIED" in placed.err) == (1, True)
    rig.send_bytes("parents", b"junk")
    assert "PARENT STOPPED desk 1 p1" in " ".join(cli("status").rows)
    rig.quote()
    rig.start()
    assert rig.decide(1, parent_id="p1").safe_qty == 0
    assert cli("resume", "--account", "desk", "--reason", "it was no cut").code == 0
    assert rig.decide(1, parent_id="p1").safe_qty == 1


NOON = 1_800_014_400 * SECOND


@pytest.mark.parametrize(
    ("text", "zone", "hours"),
    [("+90m", None, 1.5), ("16:00Z", None, 4), ("16:00-05:00", None, 9), ("16:00", "America/New_York", 9)],
)
def test_a_time_to_come(text, zone, hours):
    assert time_to_come("--end", text, zone, NOON) == NOON + hours * 3600 * SECOND


@pytest.mark.parametrize(
    ("text", "cause"), [("16:00", "zone"), ("2027-03-01", "zone"), ("90m", "zone"), ("11:00Z", "has passed")]
)
def test_a_time_that_would_be_a_guess_or_has_passed_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        time_to_come("--end", text, None, NOON)
