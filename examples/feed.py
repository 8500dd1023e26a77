"""A feed of made-up quotes, ten a second. Settings come from STREAM_SHIELD_* variables."""

import random
import time
from contextlib import suppress

from stream_shield.clients import QuoteClient, Settings
from stream_shield.demo.desk_marks import require_test_desk
from stream_shield.kafka.connection import Connection

require_test_desk(Connection(Settings.load()), ["quotes"])  # Made-up prices must not reach a live desk.
cents = 10_000

with suppress(KeyboardInterrupt), QuoteClient() as feed:
    while True:
        cents += random.choice([-1, 1])  # A real feed takes its prices from the venue.
        feed.publish("ACME", bid=cents / 100, ask=(cents + 2) / 100)
        time.sleep(0.1)
