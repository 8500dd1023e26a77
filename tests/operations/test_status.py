"""`status`, on a real broker."""

from confluent_kafka import TopicPartition

from stream_shield.cli.output import print_table
from stream_shield.kafka.connection import now
from tests.rig import patient_limits

DAY = 86_400_000_000


def test_status_shows_a_book_served_and_then_with_the_shield_down_what_waits_for_it(rig, cli, monkeypatch):
    limits = patient_limits({"equity": 100_000, "max_leverage": 2}, max_cumulative_qty=300, max_daily_qty=500)
    rig.init(limits).position(0, symbol="*")
    rig.position(200)
    rig.quote(99.99, 100.01)
    shield = rig.start()
    proposal = rig.propose(100)
    (order,) = rig.wait_for("orders")
    assert cli("reduce-only", "--symbol", "BBB", "--reason", "news").code == 0
    status = cli("status", "--json").json
    book = status["books"][0]
    assert [book[key] for key in ("position", "working_buy_qty", "buy_headroom", "sell_headroom")] == [
        200,
        100,
        700,
        1200,
    ]
    assert (book["episode_budget_left"], book["daily_budget_left"], book["served"]) == (200, 400, True)
    assert (book["holding"], book["mark"], book["unmarked"]) == (200, 100, False)
    assert book["deadline"] == proposal.sent_at + 3600 * 10**6
    assert [(row["gross_exposure"], row["leverage"]) for row in status["portfolios"]] == [(30_000, 0.3)]
    assert [(row["order_id"], row["working_qty"]) for row in status["working_orders"]] == [("desk-1", 100)]
    assert ([row["state"] for row in status["stops"]], status["pending"]) == (["applied"], [])

    shield.stop()
    rig.report(order, "PARTIALLY_FILLED", 40.0)
    cli("halt", "--policy", "rl", "--wait", 0, "--by", "ann", "--reason", "[red]\x1b[2J")
    rig.command("RESUME", symbol="BBB")
    monkeypatch.setattr("stream_shield.operations.status.now", lambda: now() + DAY)
    rows = cli("status", "--all").rows
    book = rows[rows.index("Books") + 2]
    assert book.startswith("desk AAA 240 200 UNMARKED (was 100) 60 0 700 1,240 200 500 (new day)")
    assert book.endswith("(passed) NO HALT of rl (pending)")
    assert any(row.startswith("REDUCE_ONLY --symbol BBB resume pending") for row in rows)
    assert "HALT --policy rl 0 ann [red]\\x1b[2J" in rows
    assert f"desk live 1 24,000 0 1 0 {round(40 * (100 - order.limit_price), 2):g} AAA" in rows
    conditions = "NOT SERVED - 1 0", "UNMARKED desk 1 AAA", "NOT CLEARED desk 1 AAA"
    assert [any(row.startswith(each) for row in rows) for each in conditions] == [True] * 3
    assert rows[-1] == "0 NO - 1 2 1"


def test_before_the_first_run_every_position_is_unknown_and_a_mistyped_filter_is_refused(rig, cli):
    assert "stream-shield init" in cli("status").err
    rig.init(partitions=2)
    assert "desk AAA unknown - - 0 0 - - off off - NO -" in cli("status", "--account", "desk", "--all").rows
    assert cli("status", "--account", "dsek").code == 2


def test_a_position_is_unknown_once_executions_were_deleted_unread(rig, cli):
    rig.init().position(5)
    rig.quote()
    shield = rig.start()
    rig.decide(0)
    shield.stop()
    rig.position(6)
    place = TopicPartition(rig.settings.topic("executions"), 0, 2)
    rig.connection.admin.delete_records([place])[place].result()
    assert cli("status", "--json").json["books"][0]["position"] is None


def test_a_table_lines_up_wide_characters_and_numbers(capsys):
    print_table(["NAME", "QTY"], [["日本", 1200.0], ["a\nb", None]])
    assert capsys.readouterr().out == "NAME    QTY\n日本  1,200\na\\nb      -\n"
