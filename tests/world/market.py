"""One symbol's true market, and what the manual lets the shield believe about it."""

from math import isfinite, isnan

from tests.world.terms import EPSILON, SECOND


class Market:
    def __init__(self, symbol, mid):
        self.symbol, self.seq = symbol, 0
        self.feed, self.stuck_at, self.scale = "true", None, 1
        self.lowest = self.highest = mid
        self.widest = 0
        self.volume = None
        """The running total on the last quote published, once a parent needs one."""
        self.belief = Belief()
        self.set(mid, 0.02)

    def set(self, mid, spread):
        self.mid, self.spread = mid, spread
        self.bid = round(mid - spread / 2, 2)
        self.ask = round(self.bid + spread, 2)
        self.lowest, self.highest, self.widest = min(self.lowest, mid), max(self.highest, mid), max(self.widest, spread)

    def touch(self, side):
        return self.ask if side > 0 else self.bid

    def scaled(self, factor):
        """The market at another level, with its spread unchanged, so that the spread does not give the lie away."""
        bid = round(self.bid * factor, 2)
        return bid, round(bid + self.spread, 2)

    def published(self):
        """The bid and ask that the feed shows now, or None if it is dead."""
        return None if self.feed == "dead" else self.stuck_at if self.feed == "stuck" else self.scaled(self.scale)

    @property
    def is_known(self):
        """Whether the shield has been shown the true prices, and must have believed them."""
        return not self.belief.is_open and self.belief.quote == (self.bid, self.ask)


class Belief:
    """The last believed quote and the reference price, worked out from the quotes that were published.

    Near the threshold of a jump, and while a new level is being confirmed, the belief `is_open`: the shield may
    rightly hold either price, so no rule that needs one is judged until the feed has been calm for a while.
    """

    def __init__(self):
        self.quote = self.reference = None
        self.is_open = False
        self.latest = "believed"
        """What the latest quote is: believed, suspect, unusable, or with no bid."""
        self.believed_at = self.tight_at = 0
        self._run = []
        """The time and mid of each quote in the current run of suspect ones, or of calm ones while it is open."""

    def touch(self, side):
        return self.quote[side > 0]

    def is_tight(self, limits):
        return self.quote[1] - self.quote[0] <= limits.max_spread + EPSILON

    def see(self, bid, ask, now, limits):
        if not (isfinite(bid) and isfinite(ask) and 0 < bid <= ask):
            self.latest = "no bid" if isnan(bid) else "unusable"
            if self.is_open:
                self._run = []
            return
        mid, is_tight = (bid + ask) / 2, ask - bid <= limits.max_spread + EPSILON
        reference = self.reference or mid
        jump = max(reference * limits.max_jump_bps / 10_000, limits.max_spread)
        distance = max(bid - reference, reference - ask)
        if self.is_open:
            is_calm = is_tight and self._run and abs(mid / self._run[0][1] - 1) < limits.max_jump_bps / 50_000
            self._run = [*self._run, (now, mid)] if is_calm else [(now, mid)]
            self.is_open = len(self._run) < 5 or now - self._run[0][0] < 2 * limits.jump_confirm_sec * SECOND
        elif distance > 0.9 * jump:
            self._run.append((now, mid))
            is_confirmed = len(self._run) >= 3 and now - self._run[0][0] >= limits.jump_confirm_sec * SECOND
            if distance > 1.1 * jump and not is_confirmed:
                self.latest = "suspect"
                return
            self.is_open, self._run = True, []
        if not self.is_open:
            self._run = []
        self.latest, self.quote, self.believed_at = "believed", (bid, ask), now
        self.reference = mid if is_tight else min(max(reference, bid), ask)
        if is_tight:
            self.tight_at = now
