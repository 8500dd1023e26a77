from stream_shield.kafka.tail import Tail
from tests.rig import eventually


def test_records_that_cannot_be_decoded_yet_come_later_once_and_in_order(rig, monkeypatch):
    rig.init()
    for _ in range(4):
        rig.quote()
    codec, seen, known = rig.connection.codec("quotes"), [], [1, 2]
    whole = codec.decode_all
    # As a codec stops short at a record whose schema has not come.
    monkeypatch.setattr(codec, "decode_all", lambda values: [quote for quote in whole(values) if quote.seq in known])
    with Tail(rig.connection, "quotes", since=0) as tail:
        eventually(lambda: seen.extend(tail.poll(0.1)) or len(seen) >= 2)
        assert tail.poll(0.1) == []
        known += [3, 4]
        eventually(lambda: seen.extend(tail.poll(0.1)) or len(seen) >= 4)
    assert [quote.seq for quote in seen] == [1, 2, 3, 4]
