"""A desk of 3,000 symbols: its start of day, its restricted list, and what the person on call sees."""

from tests.rig import patient_limits

SYMBOLS = ["AAA", *(f"S{number:04}" for number in range(2999))]


def test_the_day_starts_with_one_summary_and_one_alert_and_status_fits_a_screen(rig, cli, saved):
    rig.init(patient_limits(symbols=SYMBOLS)).start()
    statement = saved("symbol,position,close\n" + "".join(f"{symbol},10,50\n" for symbol in SYMBOLS[:-2]))
    options = ["--account", "desk", "--as-of", "2026-01-02T17:00Z", "--reason", "open", "--by", "ops", "--yes"]
    loaded = cli("positions", "load", statement, *options)
    assert (loaded.code, loaded.rows[-1], len(loaded.rows) < 50) == (0, "Books: 2,998 loaded.", True)
    assert "2 books that the file leaves out stay UNKNOWN" in loaded.err
    assert [(alert.kind, alert.by, alert.count) for alert in rig.read("alerts")] == [("POSITION_LOADED", "ops", 5996)]

    restricted = saved("Ticker\n" + "\n".join([*SYMBOLS[:500], "NOBOOK"]))
    halted = cli("halt", "--symbols", restricted, "--reason", "restricted", "--by", "compliance")
    assert (halted.code, "1 of them have no book" in halted.out, len(rig.read("control"))) == (0, True, 2)
    rows = cli("status").rows
    assert len(rows) < 15
    assert rows[4].startswith("HALT --symbol AAA --symbol NOBOOK --symbol S0000 and 498 more symbols applied")
    assert rows[8].startswith("POSITION UNKNOWN desk 2 S2997, S2998")
    assert rows[12].startswith("desk live 2,998 1,499,000 0 0 0 0")
    assert len(cli("status", "--all").rows) > 3500

    rig.command("SET_LIMITS", limits=patient_limits(symbols=[*SYMBOLS, "NOBOOK"]), approved_by="head")
    assert rig.decide(1, symbol="NOBOOK").reason_codes == ("HALTED",)
    assert cli("resume", "--symbols", restricted, "--reason", "cleared").code == 0
    assert cli("status", "--json").json["stops"] == []


def test_a_list_that_spells_a_symbol_in_another_case_says_that_it_is_not_stopped(rig, cli):
    rig.init().start()
    halted = cli("halt", "--symbol", "aaa", "--symbol", "BBB", "--reason", "restricted")
    assert (halted.code, "NOT STOPPED, since the list has them in another case: AAA" in halted.err) == (1, True)
