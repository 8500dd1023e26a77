"""What kind of proposal a decision answers."""

from stream_shield.model.messages import Decision


def is_question(decision: Decision) -> bool:
    """The policy only asked what range of quantities it might trade."""
    return decision.min_qty is not None


def is_cancel(decision: Decision) -> bool:
    """The policy cancelled an order, and put none in its place."""
    return decision.cancel_order_id is not None and decision.proposed_qty == 0 and not is_question(decision)
