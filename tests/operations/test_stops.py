"""`halt`, `reduce-only` and `resume`, on a real broker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka import KafkaError, KafkaException

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import now, partition_of
from stream_shield.operations.committed_offsets import CommittedOffsets
from tests.rig import eventually, patient_limits

WHO = "--by", "ann", "--reason", "a drill"


@contextmanager
def answering_cancels(rig, filled=0.0):
    """An OMS that ends the first order whose cancel it reads."""

    def answer():
        (cancel,) = rig.wait_for("orders", where=lambda order: order.action == "CANCEL")
        rig.report(cancel, "CANCELED", filled)

    with ThreadPoolExecutor(1) as pool:
        answered = pool.submit(answer)
        yield
        answered.result()


def once_applied(cli, *arguments):
    """Runs a command whose orders never end, again and again, until a run sees that the shield has applied it."""

    def run():
        ran = cli(*arguments, "--wait", 0.3, *WHO)
        return None if "NOT YET APPLIED" in ran.err or "from before this command" in ran.err else ran

    return eventually(run)


def test_a_halt_cancels_and_vetoes_until_a_resume_of_its_own_scope(rig, cli):
    rig.init(partitions=2).position(50)
    rig.quote()
    rig.start()
    rig.decide(10)
    with answering_cancels(rig):
        ran = cli("halt", "--firm", *WHO)
    assert (ran.code, ran.rows) == (0, ["HALT --firm is applied on partitions 0, 1.", "0 orders are still working."])
    assert [order.action for order in rig.read("orders")] == ["NEW", "CANCEL"]
    assert cli("reduce-only", "--account", "desk", "--policy", "rl", *WHO).code == 0

    narrower = cli("resume", "--account", "desk", *WHO)
    assert narrower.code == 1 and "no stop has the scope --account desk" in narrower.err
    assert "Still in force: HALT --firm, by ann" in narrower.out
    assert rig.decide(-10).reason_codes == ("HALTED",)

    resumed = cli("resume", "--firm", *WHO)
    assert resumed.code == 0 and "Still in force: REDUCE_ONLY --account desk --policy rl" in resumed.out
    assert [rig.decide(qty).safe_qty for qty in (10, -80)] == [0, -50]


def test_with_the_shield_down_a_halt_is_kept_and_names_the_partition_that_has_not_applied_it(rig, cli):
    rig.init(partitions=4).position(0)
    rig.quote()
    ran = cli("halt", "--account", "desk", "--wait", 0, *WHO)
    assert (ran.code, ran.out) == (1, "")
    assert f"NOT YET APPLIED on partition {partition_of('desk', 4)}." in ran.err
    rig.start()
    assert rig.decide(10).reason_codes == ("HALTED",)


def test_a_scope_that_is_missing_empty_or_doubled_sends_nothing(rig, cli):
    rig.init()
    for scope in (
        [],
        ["--account", ""],
        ["--firm", "--account", "desk"],
        ["--account", "desk", "--account", "fx"],
    ):
        assert cli("halt", *scope, "--wait", 0, *WHO).code == 2, scope
    assert len(rig.read("control")) == 1


def test_a_mistyped_scope_is_told_that_it_stops_nothing(rig, cli):
    rig.init(patient_limits() + '[accounts.fx]\npolicies = ["carry"]\n[accounts.fx.symbols.EUR]\n')
    for scope in (
        ["--account", "desk", "--symbol", "EUR"],
        ["--symbol", "AAA", "--policy", "carry"],
        ["--account", "DSEK"],
    ):
        ran = cli("halt", *scope, "--wait", 0, *WHO)
        assert (ran.code, "NOTHING IS STOPPED" in ran.err, "0 orders" in ran.out) == (2, True, False)
    assert "the nearest name is desk" in ran.err


def test_a_halt_names_the_orders_of_its_scope_that_still_work(rig, cli):
    rig.init().position(0, symbol="*")
    rig.quote(), rig.quote(symbol="BBB")
    rig.start()
    rig.decide(10), rig.decide(20, policy_id="rl2"), rig.decide(30, symbol="BBB")
    ran = once_applied(cli, "halt", "--symbol", "AAA", "--policy", "rl")
    assert (ran.code, ran.rows[1], len(ran.rows)) == (1, "1 order is STILL WORKING:", 4)
    assert ran.rows[3].startswith("desk-1 AAA rl BUY 10 10") and ran.rows[3].endswith("sent")
    rig.report(rig.read("orders")[0], "CANCEL_REJECTED")
    assert [order["cancel"] for order in cli("status", "--json").json["working_orders"]] == ["failed", None, None]
    assert "3 orders are STILL WORKING:" in once_applied(cli, "halt", "--firm").rows


def test_where_no_reports_are_read_a_halt_waits_for_an_ioc_order_only_until_its_send_by(rig, cli, monkeypatch):
    rig.init(patient_limits({"inventory_source": "proposal"}))
    rig.quote(), rig.quote(symbol="BBB")
    rig.start()
    rig.decide(10, current_inventory=0.0), rig.decide(10, symbol="BBB", limit_price=99.9, current_inventory=0.0)
    assert [order.time_in_force for order in rig.read("orders")] == ["IOC", "DAY"]
    assert once_applied(cli, "halt", "--symbol", "AAA").code == 1
    monkeypatch.setattr("stream_shield.operations.working_orders.now", lambda: now() + 602 * 10**6)
    ran = cli("halt", "--symbol", "AAA", *WHO)
    assert ran.code == 0 and "1 order is IOC and past send_by" in ran.out
    ran = once_applied(cli, "halt", "--firm")
    assert (ran.code, "desk-2" in ran.out, "desk-1" in ran.out, "reads no reports" in ran.err) == (1, True, False, True)


def test_orders_cancel_ends_one_order_and_says_what_filled(rig, cli):
    rig.init().position(0)
    rig.quote()
    shield = rig.start()
    rig.decide(10), rig.decide(20)
    with answering_cancels(rig, filled=4.0):
        ran = cli("orders", "cancel", "desk-1", *WHO)
    assert (ran.code, ran.rows[-1]) == (0, "desk-1 has ended, with 4 of 10 filled.")
    assert [order.order_id for order in rig.read("orders") if order.action == "CANCEL"] == ["desk-1"]
    assert [cli("orders", "cancel", each, *WHO).code for each in ("desk-1", "desk-9", "9")] == [2, 2, 2]
    (sent,) = rig.read("control")[1:]
    assert (sent.kind, sent.order_id, sent.account, sent.by) == ("CANCEL_ORDER", "desk-1", "desk", "ann")
    ran = once_applied(cli, "orders", "cancel", "desk-2")
    assert ran.code == 1 and "STILL WORKING" in ran.out
    shield.stop()
    assert "has NOT been cancelled" in cli("orders", "cancel", "desk-2", "--wait", 0, *WHO).err
    assert "CANCEL_ORDER desk-2 0 ann a drill" in cli("status").rows


def test_a_loss_stop_takes_a_second_name_and_the_other_stops_do_not(rig, cli):
    rig.init(patient_limits({"equity": 10_000, "max_drawdown": 0.1})).position(0, symbol="*")
    rig.position(1000)
    rig.quote(99.99, 100.01)
    rig.start()
    rig.decide(0)
    rig.quote(97.99, 98.01)
    rig.wait_for("alerts", where=lambda alert: alert.kind == "DRAWDOWN")
    for kind in "HALT", "REDUCE_ONLY":
        rig.command(kind, account="desk")
    resume = "resume", "--account", "desk", *WHO
    assert cli(*resume, "--approved-by", "ANN").code == 2
    ran = cli(*resume)
    assert ran.code == 1 and "--approved-by" in ran.err
    assert [row.split()[0] for row in ran.rows] == ["Lifting", "Lifting", "RESUME", "Still"]
    assert ran.rows[-1].endswith("DRAWDOWN")
    status = cli("status", "--json").json
    assert [(stop["alert_kind"], stop["needs_second_name"]) for stop in status["stops"]] == [("DRAWDOWN", True)]
    assert (status["portfolios"][0]["equity"], status["portfolios"][0]["equity_for_ratios"]) == (8000, 8000)
    assert cli(*resume, "--approved-by", "bob").code == 0
    assert (rig.read("control")[-1].approved_by, cli("status", "--json").json["stops"]) == ("bob", [])


@pytest.mark.parametrize("trouble", ["denied", "stuck"])
def test_a_halt_is_sent_before_anything_is_read_and_although_nothing_can_be(rig, cli, monkeypatch, trouble):
    rig.init()
    over, seen = threading.Event(), []

    def unreadable(*_):
        seen.append(rig.connection.end_offset("control", 0))
        if trouble == "stuck":
            over.wait()
        raise ShieldError("no")

    monkeypatch.setattr("stream_shield.operations.stops.limits_in_force", unreadable)
    monkeypatch.setattr("stream_shield.operations.working_orders.read_projections", unreadable)
    monkeypatch.setattr("stream_shield.cli.operate.order_wait.READ_SECONDS", 0.05)
    ran = cli("halt", "--account", "desk", "--wait", 0, *WHO)
    over.set()
    assert ran.code == 1 and "not checked for typos" in ran.err and "could not be counted" in ran.err
    assert eventually(lambda: len(seen) == 2 and seen) == [2, 2]
    assert [(command.kind, command.account) for command in rig.read("control")[1:]] == [("HALT", "desk")]


def test_the_wait_outlasts_a_coordinator_that_is_loading(rig, cli, monkeypatch):
    failures = [KafkaException(KafkaError(KafkaError.COORDINATOR_LOAD_IN_PROGRESS))]

    next_offsets = CommittedOffsets.next_offsets

    def loading_at_first(*given):
        if failures:
            raise failures.pop()
        return next_offsets(*given)

    monkeypatch.setattr(CommittedOffsets, "next_offsets", loading_at_first)
    rig.init().start()
    assert (cli("halt", "--firm", *WHO).code, failures) == (0, [])


def test_a_stop_whose_scope_has_left_the_limits_can_be_lifted(rig, cli):
    rig.init().command("HALT", symbol="BBB")
    rig.command("SET_LIMITS", limits=patient_limits(symbols=["AAA"]))
    rig.start()
    assert cli("resume", "--symbol", "BBB", *WHO).code == 0
    assert cli("status", "--json").json["stops"] == []


def test_an_unreadable_command_halts_the_firm_and_the_alert_s_remedy_works(rig, cli):
    rig.init().position(0)
    rig.quote()
    rig.send_bytes("control", b"halt please")
    assert "UNREADABLE --firm 0 - it halts the firm" in cli("status").rows
    rig.start()
    assert rig.decide(10).reason_codes == ("HALTED",)
    assert "`stream-shield resume --firm`" in rig.wait_for("alerts")[0].message
    assert cli("resume", "--firm", *WHO).code == 0
    assert rig.decide(10).safe_qty == 10


def test_stops_and_limits_survive_a_restart(rig, cli, saved):
    rig.init().position(0, symbol="*")
    rig.quote(), rig.quote(symbol="BBB")
    first = rig.start()
    assert cli("halt", "--symbol", "BBB", *WHO).code == 0
    assert cli("limits", "apply", saved(patient_limits(max_order_size=40)), "--based-on", 1).code == 0
    first.stop()
    rig.start()
    assert rig.decide(100).safe_qty == 40
    assert rig.decide(100, symbol="BBB").reason_codes == ("HALTED",)
