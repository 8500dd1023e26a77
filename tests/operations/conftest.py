import json
from typing import NamedTuple

import pytest

from stream_shield.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [" ".join(line.split()) for line in self.out.splitlines()]


@pytest.fixture
def offline(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as exit:
            code = exit.code
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def cli(rig, offline, monkeypatch):
    """Runs a command against the rig's desk. No outcome may hang on how busy the machine is."""
    monkeypatch.setenv("STREAM_SHIELD_BOOTSTRAP_SERVERS", rig.settings.bootstrap_servers)
    monkeypatch.setenv("STREAM_SHIELD_TOPIC_PREFIX", rig.settings.topic_prefix)
    monkeypatch.setattr("stream_shield.cli.operate.order_wait.READ_SECONDS", 90)
    monkeypatch.setattr("stream_shield.cli.operate.operator_options.WAIT_SECONDS", 90)
    return offline


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.fixture
def person(monkeypatch):
    """Puts a person at the terminal. `meanwhile` happens while they think."""

    def sit(answer, meanwhile=lambda: None):
        class Terminal:
            def isatty(self):
                return True

            def readline(self):
                meanwhile()
                return answer

        monkeypatch.setattr("sys.stdin", Terminal())

    return sit
