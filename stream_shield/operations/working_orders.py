"""Which of the shield's orders can still fill, for the commands that cancel them and wait for their end."""

from typing import NamedTuple

from stream_shield.engine.views import AccountView, OrderView
from stream_shield.errors import InputError
from stream_shield.kafka.connection import Connection, now
from stream_shield.model.exact import SECOND, exact, plain
from stream_shield.operations.projection import read_projections
from stream_shield.operations.scope import Scopes
from stream_shield.operations.status_rows import OrderRow, order_rows

IOC_ENDS_WITHIN = SECOND
"""An OMS may not send an order after its `send_by`. This allows for an IOC order's trip to the venue."""


class OpenOrders(NamedTuple):
    """The orders in a scope that the ledger counts against the limits."""

    working: list[OrderRow]
    """Those that can still fill."""
    unsettled: list[OrderRow]
    """IOC orders that have run out, in accounts that read no reports. The ledger does not yet know what filled."""
    accounts_without_reports: set[str]
    """Those of the working orders' accounts that have `inventory_source = "proposal"`."""
    is_current: bool
    """False if a partition's stored state is from before the command, and so may lack its last orders."""


def read_open_orders(
    connection: Connection, scope: Scopes, command_offset: int, order_id: str | None = None
) -> OpenOrders:
    """All those in the scope, or only the one with `order_id`."""
    projections, at = read_projections(connection, scope.account), now()
    is_current = all(projection.next_command > command_offset for projection in projections)
    found = OpenOrders([], [], set(), is_current)
    for projection in projections:
        for book in (book for each in scope.each() for book in projection.ledger.books(each.account, each.symbol)):
            reads_no_reports = book.account_limits.trusts_proposals
            for order in order_rows(book):
                if (
                    order.working_qty
                    and scope.policy_id in (None, order.policy_id)
                    and order_id in (None, order.order_id)
                ):
                    if reads_no_reports and order.time_in_force == "IOC" and at > order.send_by + IOC_ENDS_WITHIN:
                        found.unsettled.append(order)
                        continue
                    found.working.append(order)
                    if reads_no_reports:
                        found.accounts_without_reports.add(book.account)
    return found


def find_order(connection: Connection, order_id: str) -> tuple[AccountView, OrderView] | None:
    """It may have ended: the ledger keeps an order for a while after that."""
    name = order_id.rpartition("-")[0]
    (projection,) = read_projections(connection, name)
    account = projection.ledger.accounts().get(name)
    order = None if account is None else account.order(order_id)
    return None if account is None or order is None else (account, order)


def require_working_order(connection: Connection, order_id: str) -> tuple[AccountView, OrderView]:
    found = find_order(connection, order_id)
    if found is None:
        raise InputError(f"{order_id!r} is no working order: `stream-shield status` lists them")
    if found[1].has_ended:
        raise InputError(
            f"{order_id} has already ended, with {plain(exact(found[1].filled))} filled: "
            "if that is wrong, correct the position with `stream-shield positions load`"
        )
    return found
