"""Changing limits while trading, on a real broker."""

from stream_shield.demo.desk_marks import create_test_topics
from stream_shield.kafka.connection import now
from stream_shield.service.runtime import Clock
from tests.rig import patient_limits

APPROVED = "--by", "ann", "--approved-by", "bob", "--reason", "more room"


def test_tighter_limits_need_one_name_and_take_hold(rig, cli, saved):
    rig.init(partitions=2).position(0)
    rig.quote()
    rig.start()
    file = saved(patient_limits(max_order_size=40))
    assert "--based-on 1" in cli("limits", "diff", file).out
    ran = cli("limits", "apply", file, "--based-on", 1, "--by", "ann")
    assert (ran.code, ran.rows[-1]) == (0, "Every partition has applied version 2.")
    decision = rig.decide(100)
    assert (decision.safe_qty, decision.limits_version) == (40, 2)
    assert cli("limits", "apply", file, "--based-on", 1, "--json").json["version"] == 2
    assert cli("limits", "show").out == file.read_text()
    assert "max_order_size 100 desk/AAA" in cli("limits", "show", "--version", 1, "--symbol", "AAA").rows
    assert cli("limits", "show", "--json").json["limits"][1]["max_order_size"] == 40


def test_looser_limits_need_a_reason_and_a_second_name(rig, cli, saved):
    rig.init()
    apply = "limits", "apply", saved(patient_limits(max_inventory=2000)), "--based-on", 1, "--wait", 0, "--by", "ann"
    for flags in [], ["--reason", "x"], ["--approved-by", "bob"], ["--reason", "x", "--approved-by", " Ann"]:
        assert cli(*apply, *flags).code == 2
    assert len(rig.read("control")) == 1
    ran = cli(*apply, *APPROVED)
    assert ran.code == 1 and "NOT YET APPLIED on partition 0" in ran.err
    sent = rig.read("control")[1]
    assert (sent.by, sent.approved_by, sent.reason, sent.based_on) == ("ann", "bob", "more room", 1)


def test_a_file_from_before_a_colleague_s_change_cannot_undo_it_unseen(rig, cli, saved):
    rig.init().command("SET_LIMITS", limits=patient_limits(max_inventory=2000), approved_by="bob")
    apply = "limits", "apply", saved(patient_limits(max_order_size=40))
    stale, unstated = cli(*apply, "--based-on", 1), cli(*apply)
    assert stale.code == 1 and "version 2, from risk, is in force" in stale.err
    assert unstated.code == 2 and "tighter max_inventory 2,000 1,000 desk/AAA, desk/BBB" in unstated.rows
    assert len(rig.read("control")) == 2


def test_of_two_people_applying_at_once_the_second_is_told_and_changes_nothing(rig, cli, saved, person):
    rig.init().position(0)
    rig.quote()
    person("y\n", lambda: rig.command("SET_LIMITS", limits=patient_limits(max_order_size=70), based_on=1))
    ran = cli("limits", "apply", saved(patient_limits(max_order_size=40)))
    assert ran.code == 1 and "nothing was changed" in ran.err
    rig.start()
    assert rig.decide(100).safe_qty == 70
    assert [entry["version"] for entry in cli("limits", "history", "--json").json["versions"]] == [1, 2, None]


def test_history_adds_small_changes_up_and_shows_what_was_refused(rig, cli):
    rig.init()
    for inventory, approver in (1100, "bob"), (9000, None), (1200, "bob"), (1500, "bob"):
        rig.command("SET_LIMITS", limits=patient_limits(max_inventory=inventory), approved_by=approver)
    rig.command("SET_LIMITS", limits="not toml")
    ran = cli("limits", "history")
    assert ran.rows[-1] == "looser max_inventory 1,000 1,500 +50.0% 3 desk/AAA, desk/BBB"
    assert [row.split()[0] for row in ran.rows[1:7]] == ["1", "2", "refused", "3", "4", "refused"]
    assert "max_inventory other than by tightening, and have no second name" in ran.rows[3]
    assert "not valid TOML" in ran.rows[6]
    (drift,) = cli("limits", "history", "--since", 3, "--json").json["drift"]
    assert (drift["before"], drift["ratio"], drift["steps"]) == (1200, 1.25, 1)
    assert cli("limits", "history", "--since", 5).code == 2


def test_limits_that_the_engine_refuses_are_told_with_its_reason(rig, cli, saved, monkeypatch):
    monkeypatch.setattr("stream_shield.operations.limit_versions.require_approval", lambda *_: None)
    rig.init()
    ran = cli("limits", "apply", saved(patient_limits(max_inventory=2000)), "--based-on", 1)
    assert ran.code == 1 and "no second name" in ran.err and "is in force" not in ran.err


def test_history_flags_looser_limits_that_an_earlier_release_took_with_no_second_name(rig, cli):
    create_test_topics(rig.connection, 1)
    for inventory in 1000, 1200:
        rig.command("SET_LIMITS", limits=patient_limits(max_inventory=inventory))
    assert [row.split()[0] for row in cli("limits", "history").rows if "NO SECOND NAME" in row] == ["2"]


def test_a_bad_text_on_the_topic_is_alerted_and_the_old_limits_stay(rig, cli):
    rig.init().position(0)
    rig.quote()
    rig.command("SET_LIMITS", limits=patient_limits(max_order_size=-1))
    rig.start()
    assert rig.decide(500).safe_qty == 100
    assert [alert.kind for alert in rig.wait_for("alerts")] == ["LIMITS_REFUSED"]
    assert cli("limits", "show").out == patient_limits()


def test_a_removed_book_can_still_be_seen_stopped_and_flattened(rig, cli, saved):
    rig.init().position(60)
    rig.quote()
    rig.start()
    rig.decide(0)
    assert cli("limits", "apply", saved(patient_limits(symbols=["BBB"])), "--based-on", 1).code == 0
    (book,) = cli("status", "--symbol", "AAA", "--json").json["books"]
    assert (book["listed"], book["buy_headroom"], book["sell_headroom"]) == (False, 0, 60)
    assert cli("reduce-only", "--symbol", "AAA", "--reason", "x").code == 0
    assert [rig.decide(qty).safe_qty for qty in (10, -100)] == [0, -60]


def test_looser_limits_lapse_by_themselves_and_history_shows_it(rig, cli, saved, monkeypatch):
    rig.init().position(0)
    rig.quote()
    shield = rig.start()
    looser = saved(patient_limits(max_order_size=500))
    apply = ["limits", "apply", "--by", "trader", "--based-on"]
    approved = ["--reason", "an index event", "--approved-by", "head"]
    assert cli(*apply, 1, looser, "--until", "+10s").code == 2
    tighter = cli(*apply, 1, saved(patient_limits(max_order_size=5), "tighter"), "--until", "+5m", *approved)
    assert (tighter.code, "max_order_size would loosen again" in tighter.err) == (2, True)
    assert cli(*apply, 1, looser, "--until", "+5m", *approved).code == 0
    assert (rig.decide(300).safe_qty, "which lapses at" in cli("status").out) == (300, True)
    made_lasting = cli(*apply, 2, looser)
    assert (made_lasting.code, "than before the temporary version 2" in made_lasting.err) == (2, True)

    shield.stop()
    later = now() + 301_000_000
    monkeypatch.setattr("stream_shield.operations.limit_versions.now", lambda: later)
    rig.start(clock=Clock(lambda: later))
    decision = rig.decide(300)
    assert (decision.safe_qty, decision.limits_version) == (100, 3)
    assert "LIMITS_LAPSED" in [alert.kind for alert in rig.read("alerts")]
    history = cli("limits", "history", "--json").json
    told = [(each["version"], each["by"], each["until"] is not None) for each in history["versions"]]
    assert (told, history["drift"]) == ([(1, "init", False), (2, "trader", True), (3, "shield", False)], [])
    assert cli(*apply, 3, saved(patient_limits(max_order_size=5), "tighter"), "--json").json["version"] == 4
