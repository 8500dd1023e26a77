import json
import math
import time

import pytest
from confluent_kafka import TopicPartition

from stream_shield.cli.main import main
from stream_shield.clients.pacing import MAX_BATCH, paced
from stream_shield.demo.desk_marks import create_test_topics
from stream_shield.kafka.connection import Connection
from stream_shield.model.messages import Quote

SECOND = 1_000_000
JAN_2 = 1_704_153_600 * SECOND
NOW = 1_800_000_000 * SECOND
TWO_SYMBOLS = "time,symbol,bid,ask\n1704153600,ABC,1,2\n1704153601,XYZ,3,4\n1704153602,ABC,5,6\n"


@pytest.fixture
def feed(tmp_path, capsys):
    def feed(text, *flags):
        path = tmp_path / "quotes.csv"
        path.write_text(text)
        status = main(["feed", str(path), *flags])
        out, err = capsys.readouterr()
        return status, [json.loads(line, parse_constant=pytest.fail) for line in out.splitlines()], err

    return feed


def fields(lines, *names):
    return [tuple(line[name] for name in names) for line in lines]


def test_print_writes_simulate_lines_with_recorded_times(feed):
    text = "Ask Price,Bid Price,Ticker,Sequence,Timestamp\n100.02,100.01,ABC,5123107839020,2024-01-02T00:00:00Z\n"
    quote = {"symbol": "ABC", "seq": 5123107839020, "bid": 100.01, "ask": 100.02, "sent_at": JAN_2}
    assert feed(text, "--print") == (0, [{"type": "quote", "at": JAN_2, "volume": None, "status": None} | quote], "")


def test_bad_prices_pass_uncleaned_and_rows_number_the_quotes(feed):
    text = "time,bid,ask\n09:00,2,1\n\n09:01,0,0\n09:02,,nan\n09:03,-1,inf\n"
    _, lines, _ = feed(text, "--print", "--symbol", "ABC")
    assert fields(lines, "seq", "bid", "ask") == [(1, 2, 1), (2, 0, 0), (3, "NaN", "NaN"), (4, -1, "Infinity")]


def test_a_date_column_dates_the_time_of_day_and_the_clock_never_goes_back(feed):
    _, lines, _ = feed("date,time,bid,ask\n20240102,00:00:02,1,2\n20240102,00:00:01,1,2\n", "--print", "--symbol", "A")
    assert fields(lines, "at", "sent_at") == [(JAN_2 + 2 * SECOND,) * 2, (JAN_2 + 2 * SECOND, JAN_2 + SECOND)]


def test_the_flag_that_a_headerless_file_is_told_to_use_reads_it(feed):
    text = "611,1.38626,1.38627\n90000,1.38628,1.38627\n"
    status, _, error = feed(text, "--print", "--symbol", "EURUSD")
    assert status == 2
    _, lines, _ = feed(text, "--print", "--symbol", "EURUSD", *error.split()[-2:])
    assert fields(lines, "sent_at", "bid", "ask") == [(611_000, 1.38626, 1.38627), (90 * SECOND, 1.38628, 1.38627)]


def test_symbol_picks_from_several_and_renames_only_one(feed):
    assert fields(feed(TWO_SYMBOLS, "--print", "--symbol", "XYZ")[1], "symbol", "bid") == [("XYZ", 3)]
    one_symbol = TWO_SYMBOLS.replace("XYZ", "ABC")
    assert fields(feed(one_symbol, "--print", "--symbol", "NEW")[1], "symbol") == [("NEW",)] * 3


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (TWO_SYMBOLS, ["--symbol", "NEW"], "no quotes of 'NEW': give one of its own, such as 'ABC', 'XYZ'"),
        (TWO_SYMBOLS, ["--columns", "bdi=1"], "it takes time, bid, ask, seq, symbol, date"),
        (TWO_SYMBOLS, ["--columns", "bid=4"], "column 4 cannot be both bid and ask"),
        (TWO_SYMBOLS + ",ABC,1,2\n", [], "line 5: the time is empty"),
        (TWO_SYMBOLS + "1704153603,,1,2\n", [], "line 5: the symbol is empty"),
        ("time,bid,ask\n09:00,1,2\n", [], "give --symbol"),
        ("time,symbol,bid,ask\n", [], "no quotes"),
    ],
)
def test_bad_input_exits_2_with_the_cause(feed, text, flags, message):
    status, _, error = feed(text, "--print", *flags)
    assert status == 2
    assert message in error


def play(seconds, **options):
    """For quotes recorded at these seconds: when each is sent, and its stamp in microseconds after the start."""
    now = 0.0

    def sleep(duration):
        nonlocal now
        now += duration

    quotes = [Quote("ABC", seq, 1.0, 2.0, round(at * SECOND)) for seq, at in enumerate(seconds)]
    clocks = {"clock": lambda: now, "now_ns": lambda: (NOW + round(now * SECOND)) * 1000, "sleep": sleep}
    sent = [(round(now, 6), quote) for batch in paced(quotes, **options, **clocks) for quote in batch]
    assert [quote.seq for _, quote in sent] == list(range(len(seconds)))
    return [at for at, _ in sent], [quote.sent_at - NOW for _, quote in sent]


def test_quotes_keep_their_recorded_pace_and_are_stamped_when_sent():
    assert play([50, 50, 51, 53.5]) == ([0, 0, 1, 3.5], [0, 0, SECOND, 3_500_000])


def test_speed_and_the_longest_gap_shorten_the_pauses():
    assert play([50, 51, 5000], speed=4, max_gap_sec=10)[0] == [0, 0.25, 2.75]


def test_flat_out_keeps_ties_and_order_within_one_clock_tick():
    assert play([1, 1, 2, 3, 3], speed=math.inf) == ([0] * 5, [0, 0, 1, 2, 2])


def test_a_late_quote_gets_no_later_stamp_which_would_look_like_a_feed_reset():
    assert play([10, 12, 11, 11.5, 13])[1] == [0, 2 * SECOND, 2 * SECOND, 2 * SECOND, 3 * SECOND]


def test_pacing_carries_on_past_midnight():
    assert play([86_398, 86_399, 0, 2])[0] == [0, 1, 1, 3]


def test_batches_are_bounded():
    quotes = [Quote("ABC", 1, 1.0, 2.0, 0)] * (2 * MAX_BATCH + 1)
    assert [len(batch) for batch in paced(quotes)] == [MAX_BATCH, MAX_BATCH, 1]


def test_feed_publishes_restamped_quotes_up_to_a_bad_row(feed, settings):
    flags = "--bootstrap-servers", settings.bootstrap_servers, "--topic-prefix", settings.topic_prefix, "--speed", "5"
    status, _, error = feed(TWO_SYMBOLS, *flags)
    assert status == 1
    assert "stream-shield init" in error

    connection, topic = Connection(settings), settings.topic("quotes")
    create_test_topics(connection, 1)
    before = time.time_ns() // 1000
    assert feed(TWO_SYMBOLS, *flags) == (0, [], f"Published 3 quotes to {topic}.\n")
    status, _, error = feed("time,symbol,bid,ask\n09:00,ABC,8,7\n09:00,ABC,x,1\n", *flags)
    assert status == 2
    assert "Published 1 quotes" in error
    assert "line 3: bid 'x' is not a number" in error

    consumer = connection.consumer()
    consumer.assign([TopicPartition(topic, 0, 0)])
    records = consumer.consume(4, 30)
    consumer.close()
    quotes = [connection.codec("quotes").decode(record.value()) for record in records]
    assert [record.key() for record in records] == [b"ABC", b"XYZ", b"ABC", b"ABC"]
    assert [(quote.seq, quote.bid, quote.ask) for quote in quotes] == [(1, 1, 2), (2, 3, 4), (3, 5, 6), (1, 8, 7)]
    assert before <= quotes[0].sent_at < quotes[1].sent_at < quotes[2].sent_at <= time.time_ns() // 1000
