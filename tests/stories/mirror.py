"""Turns a story about a long into the same story about a short."""

QUANTITIES = ("proposed_qty", "safe_qty", "position", "current_inventory")
PRICES = ("limit_price", "avg_price", "bid", "ask")
OTHER_SIDE = {"BUY": "SELL", "SELL": "BUY"}


class Mirror:
    """Stands between a desk and its shield. A buy becomes a sell, and a fall of 3 from the opening mid a rise of 3."""

    def __init__(self, shield, opening):
        self._shield = shield
        self._twice_mid = {symbol: bid + ask for symbol, (bid, ask) in opening.items()}

    def send(self, fields):
        return [self._reflect(message) for message in self._shield.send(self._reflect(fields))]

    def _reflect(self, message):
        image = message | {key: -message[key] for key in QUANTITIES if message.get(key)}
        # A price of 0 is a missing side, and stays one.
        image |= {
            key: round(self._twice_mid[message["symbol"]] - message[key], 9) for key in PRICES if message.get(key)
        }
        if "bid" in image:
            image["bid"], image["ask"] = image["ask"], image["bid"]
        if image.get("side"):
            image["side"] = OTHER_SIDE[image["side"]]
        return image
