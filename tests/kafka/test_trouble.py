import pytest
from confluent_kafka import KafkaError

from stream_shield.kafka.connection import _Trouble


@pytest.mark.parametrize(("state", "code"), [("SSL_HANDSHAKE", KafkaError._SSL), ("CONNECT", KafkaError._TRANSPORT)])
def test_a_transport_error_in_the_handshake_counts_as_one_of_tls(state, code):
    trouble = _Trouble()
    trouble(KafkaError(KafkaError._TRANSPORT, f"it failed (after 5ms in state {state})"))
    assert trouble.code == code
