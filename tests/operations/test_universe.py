"""Limits with an instruments file and the firm's caps, from `apply` to `show` and back, on a real broker."""

from tests.files.test_instruments import LIMITS, UNIVERSE


def test_what_show_prints_is_edited_and_applied_with_no_other_file(rig, cli, saved):
    rig.init().start()
    universe = saved(UNIVERSE, "universe.csv")
    apply = "limits", "apply", "--by", "ann", "--reason", "a new universe", "--based-on"
    assert cli(*apply, 1, saved(LIMITS + "[firm]\nmax_inventory = 1000\n"), "--approved-by", "bob").code == 0
    universe.unlink()

    shown = cli("limits", "show").out
    edited = shown.replace("max_inventory = 20,", "max_inventory = 10,")
    assert cli(*apply, 2, saved(edited)).code == 0
    looser = saved(edited.replace("[firm]\nmax_inventory = 1000", "[firm]\nmax_inventory = 1500"))
    assert cli(*apply, 3, looser).code == 2
    assert cli(*apply, 3, looser, "--approved-by", "bob").code == 0
    assert cli("limits", "history", "--since", 2).rows[-2:] == [
        "looser firm.max_inventory 1,000 1,500 +50.0% 1 the firm",
        "tighter max_inventory 20 10 -50.0% 1 desk/BRK.B",
    ]
