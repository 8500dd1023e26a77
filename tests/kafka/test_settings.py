import argparse
import re
from pathlib import Path

import pytest

from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.errors import InputError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.secrets import FROM_FILES
from stream_shield.kafka.settings import RESERVED, Settings
from stream_shield.wire.registry import Registry

PAGE = Path(__file__).parents[2] / "docs/settings.md"
SECRET = "hunter2-hunter2"
HERE = 'bootstrap_servers = "127.0.0.1:1"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text=HERE, *flags, **variables):
        (tmp_path / "settings.toml").write_text(text)
        for name, value in variables.items():
            monkeypatch.setenv(f"STREAM_SHIELD_{name}", str(value))
        parser = argparse.ArgumentParser()
        add_settings(parser)
        return settings_from(parser.parse_args(["--settings", str(tmp_path / "settings.toml"), *flags]))

    return load


def test_flags_outrank_variables_and_variables_the_file(load):
    text = HERE + 'topic_prefix = "file."\ngroup = "file"\norders_topic = "file"\n[kafka]\na.b = 1\nc.d = 1\n"e.f" = 1'
    settings = load(text, "--topic-prefix=flag.", "-Xa.b=3", TOPIC_PREFIX="env.", GROUP="env", KAFKA_A_B=2, KAFKA_C_D=2)
    assert (settings.group_id, settings.topic("orders")) == ("flag.env", "flag.file")
    assert settings.kafka == {"a.b": "3", "c.d": "2", "e.f": 1}


def test_by_default_no_port_is_bound_and_none_beyond_loopback(load):
    assert (load().http_port, load().http_host) == (None, "127.0.0.1")


def test_lists_and_tables_can_be_given_as_text(load):
    settings = load(
        'bootstrap_servers = ["a:1", "b:2"]',
        "--set=schema_registry.timeout=1",
        JSON_TOPICS="quotes, alerts",
        QUOTE_FIELDS="symbol=ticker, bid = top.bid",
        SCHEMA_REGISTRY_URL="https://registry",
        LOG_LEVEL="DEBUG",
        PORT="tcp://10.0.0.1:9464",
    )
    assert (settings.bootstrap_servers, settings.json_topics) == ("a:1,b:2", {"quotes", "alerts"})
    assert settings.quote_fields == {"symbol": "ticker", "bid": "top.bid"}
    assert (settings.schema_registry, settings.log_level) == ({"url": "https://registry", "timeout": "1"}, "debug")


def test_every_fault_is_listed_with_the_nearest_name(load):
    with pytest.raises(InputError) as error:
        load(HERE + 'topic_prefx = "a"\nhttp_port = 70000\njson_topics = ["state"]\nquote_fields = {bed = "b"}')
    assert [line.split(":")[0].split(".")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        "json_topics",
        "quote_fields",
        "http_port",
        "topic_prefx",
    ]
    assert "nearest valid one is topic_prefix" in str(error.value)


@pytest.mark.parametrize("name", ["isolation.level", "enable.idempotence", "topic.acks", "transactional.id"])
def test_a_property_that_would_break_exactly_once_is_refused(load, name):
    with pytest.raises(InputError, match=f"sets {name} itself"):
        load(HERE, f"-X{name}=0")


def test_a_secret_is_read_from_its_file_and_outranks_a_lower_one(load, tmp_path):
    (tmp_path / "password").write_bytes(f"\ufeff {SECRET}\r\n".encode())
    text = HERE + '[kafka]\nsecurity.protocol = "SASL_SSL"\nsasl.password = "old"'
    settings = load(text, KAFKA_SASL_PASSWORD_FILE=tmp_path / "password")
    assert settings.kafka == {"security.protocol": "SASL_SSL", "sasl.password": f" {SECRET}"}


def test_settings_show_no_secret(load):
    secrets = {"KAFKA_SASL_PASSWORD": SECRET, "SCHEMA_REGISTRY_BASIC_AUTH_USER_INFO": f"me:{SECRET}"}
    settings = load(KAFKA_SECURITY_PROTOCOL="SASL_SSL", SCHEMA_REGISTRY_URL="https://registry", **secrets)
    assert settings.kafka["sasl.password"] == SECRET
    assert SECRET not in f"{settings} {settings!r} {settings.model_dump()} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    ("text", "flags", "remedy"),
    [
        ("", [f"-Xsasl.password={SECRET}"], "STREAM_SHIELD_KAFKA_SASL_PASSWORD"),
        ("", [f"--set=schema_registry.bearer.auth.token={SECRET}"], "bearer.auth.token.file"),
        ("", [f"--bootstrap-servers=me:{SECRET}@kafka:9093"], "use sasl.username"),
        (f'schema_registry.url = "https://me:{SECRET}@registry"', [], "use basic.auth.user.info"),
        (f'schema_registry.basic.auth.user.info = "me:{SECRET}"', [], "needs a url"),
        (f'kafka.sasl.password = "{SECRET}"', [], "until security.protocol is set"),
        (f'kafka.sasl.password.file = "{SECRET}"', ["-Xsecurity.protocol=SASL_SSL"], "cannot be read"),
        (f'kafka.sasl.password = ["{SECRET}"]', [], "sasl.password"),
        (f'kafka.sasl.pasword = "{SECRET}"', ["-Xsecurity.protocol=SASL_SSL"], "No such configuration property"),
        (f'kafka.sasl.jaas.config = "{SECRET}"', ["-Xsecurity.protocol=SASL_SSL"], "JAAS"),
        (f'sasl_password = "{SECRET}"', [], "unknown key"),
        (f"kafka.sasl.password = {SECRET}", [], "not valid TOML"),
        (f'schema_registry = {{url = "https://r", "basic.auth.user.info" = "{SECRET}"}}', [], "in the form"),
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(load, text, flags, remedy):
    with pytest.raises(InputError, match=remedy) as error:
        connection = Connection(load(HERE + text, *flags))
        connection.codec("orders")
        connection.producer()
    assert SECRET not in str(error.value)


def test_the_page_has_every_setting_with_its_default():
    text = PAGE.read_text()
    rows = dict(re.findall(r"^\| `(\w+)` \| ([^|]*?) \|", text.partition("\n## Kafka")[0], re.MULTILINE))
    defaults = {name: field.get_default(call_default_factory=True) for name, field in Settings.model_fields.items()}
    shown = {name: f"`{value}`" if value or value == 0 else "none" for name, value in defaults.items()}
    assert rows == shown | {"bootstrap_servers": "required"}
    assert [name for name in RESERVED | FROM_FILES if f"`{name}`" not in text] == []


def test_the_pages_examples_load(load):
    examples = re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert examples
    for example in examples:
        load(HERE + re.sub(r'\.file = ".*"', f'.file = "{PAGE}"', example))


def test_confluents_snippet_gives_the_address_the_login_and_the_registry_but_not_its_long_session(tmp_path):
    lines = ["# Kafka", "bootstrap.servers=127.0.0.1:1", "security.protocol=SASL_SSL", f"sasl.password={SECRET}=", ""]
    lines += ["session.timeout.ms=45000", "schema.registry.url=https://r", "basic.auth.user.info = a:b"]
    (path := tmp_path / "client.properties").write_text("\r\n".join(lines))
    settings = Settings.load(path)
    assert settings.bootstrap_servers == "127.0.0.1:1"
    assert settings.kafka == {"security.protocol": "SASL_SSL", "sasl.password": f"{SECRET}="}
    assert settings.schema_registry == {"url": "https://r", "basic.auth.user.info": "a:b"}
    path.write_text(SECRET)
    with pytest.raises(InputError, match=r"line 1: expected NAME=VALUE$"):
        Settings.load(path)


@pytest.mark.parametrize("flag", ["-Xsecurity.protocol=SASL_PLAINTEXT", "-Xsasl.mechanism=PLAIN"])
def test_an_iam_token_goes_over_tls_and_beside_no_other_login(load, flag):
    with pytest.raises(InputError, match="msk_iam_region logs in by itself"):
        load(HERE, flag, MSK_IAM_REGION="eu-west-1")


@pytest.mark.parametrize(
    "name", ["CACHE_CAPACITY", "CACHE_LATEST_TTL_SEC", "TIMEOUT", "MAX_RETRIES", "RETRIES_WAIT_MS"]
)
def test_the_registrys_numbers_can_come_from_variables(load, name):
    def registry(value):
        return Registry(
            load(SCHEMA_REGISTRY_URL="http://127.0.0.1:1", **{f"SCHEMA_REGISTRY_{name}": value}).schema_registry
        )

    assert registry(500).url == "http://127.0.0.1:1"
    with pytest.raises(InputError, match="many"):
        registry("many")
