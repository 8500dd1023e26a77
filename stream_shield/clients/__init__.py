"""Everything that a policy, an OMS or a feed needs to trade through the shield."""

from stream_shield.clients.oms import OmsClient
from stream_shield.clients.outbox import UndeliveredError
from stream_shield.clients.own_orders import OrderState
from stream_shield.clients.own_parents import OpenParent
from stream_shield.clients.parents import ParentClient
from stream_shield.clients.policy import PolicyClient
from stream_shield.clients.quotes import QuoteClient
from stream_shield.errors import ShieldError
from stream_shield.kafka.settings import Settings
from stream_shield.model.messages import Alert, Decision, Execution, Order, Parent, Proposal, Quote

__all__ = [
    "Alert",
    "Decision",
    "Execution",
    "OmsClient",
    "OpenParent",
    "Order",
    "OrderState",
    "Parent",
    "ParentClient",
    "PolicyClient",
    "Proposal",
    "Quote",
    "QuoteClient",
    "Settings",
    "ShieldError",
    "UndeliveredError",
]
