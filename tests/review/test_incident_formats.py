"""Incident files of earlier and later releases."""

import json
from pathlib import Path

import fastavro
import pyarrow.parquet as pq
import pytest

from stream_shield.errors import InputError
from stream_shield.limits.file import parse_limits
from stream_shield.limits.stored import pack_limits
from stream_shield.model.messages import Alert, Command
from stream_shield.review.archive import incident, incident_writer
from stream_shield.review.archive.base import ControlRow
from stream_shield.review.archive.incident import IncidentFile
from stream_shield.review.archive.incident_format import SECTIONS, branch_of, incident_schema
from stream_shield.review.report.html import write_report
from stream_shield.review.selection import Selection
from tests.fixtures.make import play
from tests.limits import limits_text
from tests.review.desk import flat_desk, run

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1" / "incident.avro"


def stored(path, section):
    with path.open("rb") as file:
        return [record["item"] for record in fastavro.reader(file) if record["section"] == section]


def test_an_incident_file_holds_the_committed_alerts(tmp_path):
    desk = play()
    file = IncidentFile(desk.saved(tmp_path / "i.avro"))
    alerts = [message for message in desk.outputs if isinstance(message, Alert)]
    assert any(alert.first_bytes for alert in alerts)
    assert [alert for block in file.committed("alerts", 0, 0) for alert in block] == alerts


def test_only_a_file_that_could_hold_alerts_says_that_there_were_none(tmp_path, capfd):
    desk, copy, page = flat_desk(), tmp_path / "copy.avro", tmp_path / "r.html"
    desk.trade(1)
    assert "No alert was raised." in write_report(IncidentFile(desk.saved(tmp_path / "new.avro")), Selection(), page)
    assert run(capfd, "export", FORMAT_1, "--incident", copy)[0] == 0
    for path in FORMAT_1, copy:
        told = " ".join(write_report(IncidentFile(path), Selection(), page))
        assert "Whether the shield raised alerts is not known" in told
        assert "No alert" not in page.read_text()


@pytest.mark.parametrize("topic", ["decisions", "orders"])
def test_every_stored_field_of_format_1_is_read_by_its_name(topic):
    read = [message for block in IncidentFile(FORMAT_1).committed(topic, 0, 0) for message in block]
    for message, fields in zip(read, stored(FORMAT_1, topic), strict=True):
        assert (message.trace and message.trace.traceparent) == fields.pop("traceparent")
        for check, check_fields in zip(getattr(message, "checks", ()), fields.pop("checks", ()), strict=True):
            assert repr({name: getattr(check, name) for name in check_fields}) == repr(check_fields)
        assert [*getattr(message, "reason_codes", ())] == fields.pop("reason_codes", [])
        assert repr({name: getattr(message, name) for name in fields}) == repr(fields)


def test_an_export_keeps_format_1_pages_byte_for_byte(tmp_path, capfd):
    run(capfd, "export", FORMAT_1, "--incident", tmp_path / "copy.avro")
    assert stored(tmp_path / "copy.avro", "journal") == stored(FORMAT_1, "journal")
    assert {item["page"][0] for item in stored(FORMAT_1, "journal")} == {1}


def test_the_control_history_keeps_every_field_of_a_command(tmp_path, capfd):
    assert {*Command.__struct_fields__} <= {*ControlRow.__struct_fields__}
    desk, text = flat_desk(), limits_text(max_order_size=7)
    desk.command("SET_LIMITS", limits=text, based_on=1, resolved_limits=pack_limits(parse_limits(text)))
    desk.trade(1)
    assert [*IncidentFile(desk.saved(tmp_path / "i.avro")).control()] == desk.commands
    run(capfd, "export", tmp_path / "i.avro", "--tables", tmp_path)
    as_text, resolved = pq.read_table(tmp_path / "control.parquet").column("resolved_limits").to_pylist()
    (shared,) = json.loads(resolved)["books"]
    assert (as_text, shared["books"]) == (None, [["desk", "AAA"], ["desk", "BBB"]])
    assert (shared["limits"]["max_order_size"], shared["limits"]["penalty_lambda"]) == (7, 10)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(incident_writer, "FORMAT", "3")
    with pytest.raises(InputError, match="has format '3', and this release reads up to 2: upgrade"):
        IncidentFile(play().saved(tmp_path / "i.avro"))


def test_an_unknown_section_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(incident_writer, "SECTIONS", (*SECTIONS, "weather"))
    with pytest.raises(InputError, match="has the section 'weather', which this release does not know"):
        IncidentFile(play().saved(tmp_path / "i.avro"))


@pytest.mark.parametrize(
    ("record", "field"), [("Decision", "bid"), ("Order", "qty"), ("Alert", "offset"), ("Control", "approved_by")]
)
def test_an_unknown_field_is_refused(record, field, tmp_path, monkeypatch):
    older = incident_schema()
    _, item = branch_of(older, record)
    item["fields"] = [each for each in item["fields"] if each["name"] != field]
    monkeypatch.setattr(incident, "incident_schema", lambda: older)
    with pytest.raises(InputError, match=f"has the field '{record}.{field}', which this release does not know"):
        IncidentFile(play().saved(tmp_path / "i.avro"))
