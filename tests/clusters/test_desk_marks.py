"""Made-up prices and fills reach a desk for tests, and no other."""

import pytest

from stream_shield.cli.main import main
from stream_shield.demo import desk_marks
from stream_shield.demo.paper_oms import PaperOms
from stream_shield.demo.topics import adopt_topics
from stream_shield.demo.venue import Venue
from stream_shield.errors import ShieldError
from stream_shield.kafka.topics import create_topics
from tests.faults.tampering import delete_topic
from tests.rig import patient_limits

REFUSAL = "is not marked for tests"


@pytest.fixture
def command(rig, tmp_path, monkeypatch, capsys):
    """Runs a command against the shared broker, which here counts as somebody's real cluster."""
    monkeypatch.setattr(desk_marks, "CLUSTER_ID", "another cluster")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "limits.toml").write_text(patient_limits())
    (tmp_path / "quotes.csv").write_text("time,symbol,bid,ask\n09:00,AAA,7,8\n")
    place = "--bootstrap-servers", rig.settings.bootstrap_servers, "--topic-prefix", rig.settings.topic_prefix

    def run(line):
        status = main([*line.split(), *place])
        return status, capsys.readouterr().err

    return run


def paper_oms(rig, **options):
    return PaperOms(rig.settings, Venue({("desk", "AAA"): 0.0}), **options)


def test_a_live_desk_gets_nothing_unless_told_outright_and_cannot_be_marked(rig, command):
    create_topics(rig.connection, 1)
    assert "may be a live desk's" in command("init --limits limits.toml --for-tests")[1]
    status, error = command("feed quotes.csv")
    assert (status, REFUSAL in error) == (1, True)
    with pytest.raises(ShieldError, match=REFUSAL):
        paper_oms(rig)
    with pytest.raises(ShieldError, match=REFUSAL):
        adopt_topics(rig.connection, patient_limits(), allow_live_desk=False)
    assert rig.read("quotes") == rig.read("executions") == rig.read("control") == []

    assert command("feed quotes.csv --allow-live-desk")[0] == 0
    assert len(rig.read("quotes")) == 1
    paper_oms(rig, allow_live_desk=True)


def test_a_marked_desk_takes_them_until_its_topic_is_made_again(rig, command):
    for _ in range(2):
        assert command("init --limits limits.toml --partitions 1 --for-tests") == (0, "")
    assert command("feed quotes.csv")[0] == 0
    paper_oms(rig)
    delete_topic(rig, "quotes")
    assert command("init --limits limits.toml")[0] == 0
    assert REFUSAL in command("feed quotes.csv")[1]


def test_a_test_desk_that_reads_a_live_feed_cannot_publish_to_it(rig, command):
    create_topics(rig.connection, 1)
    own = " ".join(f"--set {name}_topic=uat.{name}" for name in desk_marks.TOPICS if name != "quotes")
    assert command(f"init --limits limits.toml --partitions 1 --for-tests {own}") == (0, "")
    assert REFUSAL in command(f"feed quotes.csv {own}")[1]


def test_the_demos_traffic_marks_the_topics_that_it_makes_and_so_can_start_again(rig, command):
    for _ in range(2):
        adopt_topics(rig.connection, patient_limits(), allow_live_desk=False)
    assert command("feed quotes.csv")[0] == 0
