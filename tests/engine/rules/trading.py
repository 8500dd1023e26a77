"""A desk whose market opens at 99.99 / 100.01, so that each example works out the same long and short."""

from tests.engine.desk import Desk, orders


class Trading(Desk):
    def __init__(self, position=0, **limits):
        super().__init__(**limits)
        self.position(float(position))
        self.position(0.0, "*")
        self.mid(100)
        self.wait(0.001)

    def mid(self, price, half_spread=0.01, **fields):
        return self.quote(round(price - half_spread, 9), round(price + half_spread, 9), **fields)

    def jump(self, price):
        return self.gap(round(price - 0.01, 9), round(price + 0.01, 9))

    def fill(self, order, price=100.0):
        return self.report(order.order_id, "FILLED", order.qty, order.symbol, avg_price=price)

    def build(self, qty, **fields):
        """Trade at 100, in orders of up to 100, and let a millisecond pass."""
        while qty:
            size = max(-100, min(100, qty))
            (order,) = orders(self.offer(size, **fields))
            assert order.qty == abs(size)
            self.fill(order)
            qty -= size
        self.wait(0.001)
        return self

    def rest(self, qty, price, **fields):
        """An order that the venue has acknowledged."""
        (order,) = orders(self.offer(qty, limit_price=float(price), **fields))
        assert order.qty == abs(qty)
        self.report(order.order_id, "NEW", symbol=order.symbol)
        return order

    def by_hand(self, qty):
        side = "BUY" if qty > 0 else "SELL"
        return self.report(f"hand-{len(self.out)}", "FILLED", abs(qty), side=side, avg_price=100.0)

    def run(self, seconds, price=100, half_spread=0.01):
        """Quote once a second, and fill every order. Returns each one's second, from 1, and signed quantity."""
        sent = []
        for second in range(1, seconds + 1):
            self.now += 1_000_000
            for order in orders(self.mid(price, half_spread)):
                sent.append((second, order.qty if order.side == "BUY" else -order.qty))
                self.fill(order, order.limit_price)
        return sent

    def cleared(self):
        """What the shield trades by itself, in all, once the deadline is brought near."""
        self.propose(0, left=61, episode_id=self.book().episode_id)
        return sum(qty for _, qty in self.run(125))
