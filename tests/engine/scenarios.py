"""Turns the cases of scenarios.toml into input for `simulate`, and finds how its output differs from them.

A step is one input line; `after` first moves the clock, in seconds.
    quote = [seq, bid, ask]
    position = qty                  a POSITION report
    order = number or id            a report on that order: cum, status (PARTIALLY_FILLED), side
    command = kind                  with scope
    set_limits = {...}              SET_LIMITS with these defaults changed
    propose = qty                   with seq (the last quoted), left, price, inventory, settled, age, step,
                                    policy and episode
    (none of them)                  a tick
What must come out:
    routes, codes, penalty, priced  the proposal's safe_qty, reason_codes (none by default), penalty and order price
    cancels, forced                 order numbers cancelled, and quantities the shield routed itself: exactly these
    alerts                          kinds raised, among any others
"""

from collections import defaultdict

from tests.limits import table

START = 1_767_261_600_000_000
ACCOUNT = "desk"


def limits_file(base, case, changed=None):
    return "\n".join(
        [
            table("defaults", base["limits"] | case.get("limits", {}) | (changed or {})),
            table(f"accounts.{ACCOUNT}", base["account"] | case.get("account", {})),
            table(f"accounts.{ACCOUNT}.symbols.AAA", {}),
            table(f"accounts.{ACCOUNT}.symbols.BBB", {}),
        ]
    )


def events(base, case):
    """Yield one input line for each step."""
    at, last_quote, sides = START, {}, []
    for index, step in enumerate(case["steps"], 1):
        at += round(step.get("after", 0) * 1e6)
        symbol = step.get("symbol", "AAA")
        book = {"account": ACCOUNT, "symbol": symbol}
        signed = {"by": "risk", "approved_by": "head of risk", "reason": case["name"]}
        if "quote" in step:
            seq, bid, ask = last_quote[symbol] = step["quote"]
            line = {"type": "quote", "symbol": symbol, "seq": seq, "bid": bid, "ask": ask}
        elif "position" in step:
            line = {"type": "execution", **book, "status": "POSITION", "position": step["position"]}
        elif "order" in step:
            ours = isinstance(step["order"], int)
            line = {
                "type": "execution",
                **book,
                "status": step.get("status", "PARTIALLY_FILLED"),
                "order_id": f"{ACCOUNT}-{step['order']}" if ours else step["order"],
                "side": sides[step["order"] - 1] if ours else step["side"],
                "cum_qty": step["cum"],
                "avg_price": last_quote[symbol][1] if step["cum"] else None,
            }
        elif "command" in step:
            line = {"type": "command", "kind": step["command"], **step.get("scope", {}), **signed}
        elif "set_limits" in step:
            line = {
                "type": "command",
                "kind": "SET_LIMITS",
                "limits": limits_file(base, case, step["set_limits"]),
                **signed,
            }
        elif "propose" in step:
            line = {
                "type": "proposal",
                **book,
                "policy_id": step.get("policy", "rl"),
                "episode_id": step.get("episode", "e1"),
                "step": step.get("step", index),
                "quote_seq": step["seq"] if "seq" in step else last_quote[symbol][0],
                "proposed_qty": step["propose"],
                "time_remaining_sec": step.get("left", 3600),
                "base_reward": 1.0,
                "limit_price": step.get("price"),
                "current_inventory": step.get("inventory"),
                "settled_order_no": step.get("settled", 0),
                "sent_at": at - round(step.get("age", 0) * 1e6),
            }
        else:
            line = {"type": "tick"}
        sides += ["BUY" if qty > 0 else "SELL" for qty in [step.get("routes", 0), *step.get("forced", [])] if qty]
        yield {"at": at, **line}


def faults(case, lines, output):
    """Yield each way in which the output differs from the case."""

    def identity(message):
        return tuple(message[key] for key in ("symbol", "policy_id", "episode_id", "step"))

    def signed_qty(order):
        return order["qty"] if order["side"] == "BUY" else -order["qty"]

    def listed(key):
        return [item for step in case["steps"] for item in step.get(key, [])]

    orders = [m for m in output if m["type"] == "order"]
    new = {order["order_id"]: order for order in orders if order["action"] == "NEW"}
    decisions = defaultdict(list)
    for message in output:
        if message["type"] == "decision" and message["policy_id"] != "shield":
            decisions[identity(message)].append(message)

    for index, (step, line) in enumerate(zip(case["steps"], lines, strict=True), 1):
        if "propose" not in step:
            continue
        if not decisions[identity(line)]:
            yield f"step {index}: no decision"
            continue
        decision = decisions[identity(line)].pop(0)
        order = new.pop(decision["order_id"], None)
        checks = [
            ("safe_qty", decision["safe_qty"], step["routes"]),
            ("order", signed_qty(order) if order else 0, step["routes"]),
            ("reason_codes", decision["reason_codes"], step.get("codes", [])),
            ("is_intercepted", decision["is_intercepted"], "codes" in step),
        ]
        if "penalty" in step:
            checks.append(("shaped_reward", decision["shaped_reward"], 1.0 - step["penalty"]))
        if "priced" in step:
            checks.append(("limit_price", order and order["limit_price"], step["priced"]))
        yield from (f"step {index}: {name} is {got}, not {want}" for name, got, want in checks if got != want)

    if any(decisions.values()):
        yield "more decisions than proposals"
    if (forced := [signed_qty(order) for order in new.values()]) != listed("forced"):
        yield f"the shield's own orders are {forced}, not {listed('forced')}"
    if (cancels := [o["order_no"] for o in orders if o["action"] == "CANCEL"]) != listed("cancels"):
        yield f"cancels are {cancels}, not {listed('cancels')}"
    if missing := set(listed("alerts")) - {m["kind"] for m in output if m["type"] == "alert"}:
        yield f"no alert {sorted(missing)}"
