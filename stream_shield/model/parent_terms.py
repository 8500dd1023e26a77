"""What makes a parent senseless whatever the limits are. The shield refuses such a one, and a client never sends it."""

from typing import Final

from stream_shield.model.exact import SECOND, exact, is_sane
from stream_shield.model.messages import MAX_NAME, Parent

LONGEST: Final = 366 * 86_400 * SECOND


def fault_in_terms(terms: Parent, is_revision: bool, now: int) -> str | None:
    """A revision may cut the quantity to 0."""
    price, share = terms.limit_price, terms.max_participation
    if not (0 < len(terms.parent_id) <= MAX_NAME and 0 < len(terms.policy_id) <= MAX_NAME):
        return f"its parent_id and policy_id must have 1 to {MAX_NAME} characters"
    if not (is_sane(terms.qty) and (exact(terms.qty) > 0 or (terms.qty == 0 and (is_revision or terms.cancelled)))):
        return f"its qty is {terms.qty}"
    if price is not None and not is_sane(price):
        return f"its limit_price is {price}"
    if share is not None and not 0 <= share <= 1:
        return f"its max_participation is {share}, where 10% is 0.1"
    if not now - LONGEST <= terms.end_at <= now + LONGEST or (terms.start_at or 0) >= terms.end_at:
        return "its end_at must be after its start_at and within a year, in microseconds since 1970"
    return None
