import re
from pathlib import Path

from stream_shield.model.alert_kinds import AlertKind


def test_every_alert_kind_has_a_row_with_a_cause_and_a_remedy():
    alerts = (Path(__file__).parents[2] / "docs/guarantees.md").read_text().partition("## Alerts")[2]
    assert sorted(re.findall(r"^\| `(\w+)` \| [^|]+ \| [^|]+ \|$", alerts, re.MULTILINE)) == sorted(AlertKind)
