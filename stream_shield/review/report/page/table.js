const PAGE_ROWS = 50;
const NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 9 });
// NaN and the infinities come as text.
const number = (value) => (typeof value !== "number" ? value ?? "unknown" : Math.abs(value) < 1e15 ? NUMBERS.format(value) : String(value));

// All text goes in through `append`, which never reads it as markup.
function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function chainOf(d, guards) {
  let isOver = false;
  // The guards are this release's. A code that another release recorded is shown all the same.
  const unknown = d.checks.filter(([code]) => !guards.some(([, meanings]) => code in meanings));
  const others = unknown.length ? [["Other", Object.fromEntries(unknown.map(([code]) => [code, "a code of another release"]))]] : [];
  return [...guards, ...others].flatMap(([guard, meanings], place) => {
    const row = (className, text) => make("tr", "", make("td", "", guard), make("td", className, text));
    const checks = d.checks.filter(([code]) => code in meanings);
    if (!checks.length) {
      if (isOver) return row("skipped", "not reached");
      if (unknown.length) return row("skipped", "no code");
      const qty = d.checks.findLast(([code]) => guards.slice(0, place).some(([, earlier]) => code in earlier))?.[4] ?? d.proposed_qty;
      if (place === 0 && d.policy_id === "shield") return row("skipped", "none: the shield made this order itself");
      isOver = place > 0 && qty === 0;
      if (isOver) return row("passed", "passed: nothing was proposed");
      const rounded = d.checks.find(([code]) => code === "MESSAGE_RATE")?.[3] ?? d.safe_qty;
      if (guard !== "Lot rounding" || Math.abs(rounded - qty) < 1e-9) return row("passed", "passed");
      isOver = rounded === 0;
      return row("passed", `rounded: ${number(qty)} → ${number(rounded)}`);
    }
    isOver = checks.at(-1)[4] === 0;
    return checks.map(([code, limit, seen, before, after, symbol]) => {
      const against = (limit === null ? "" : ` Limit ${number(limit)}.`) + (seen === null ? "" : ` Seen ${number(seen)}.`);
      return row(after === 0 ? "vetoed" : "changed", `${code}: ${meanings[code]}${symbol === null ? "" : ` (${symbol})`}.${against} Quantity ${number(before)} → ${number(after)}.`);
    });
  });
}

function factsOf(d) {
  const quote = (bid, ask) => (bid === null ? "none" : `${number(bid)} / ${number(ask)}`);
  const budget = (left) => (left === null ? "not set" : number(left));
  return Object.entries({
    "Cited quote": `${quote(d.bid, d.ask)} (number ${d.quote_seq})`,
    "Latest quote": quote(d.latest_bid, d.latest_ask),
    Position: number(d.position),
    Working: `${number(d.working_buy_qty)} to buy, ${number(d.working_sell_qty)} to sell`,
    "Budget left": `episode ${budget(d.episode_budget_left)}, day ${budget(d.daily_budget_left)}`,
    "Time left": d.time_remaining_sec === null ? "no episode" : `${number(d.time_remaining_sec)} s`,
    Order: d.order_id === null ? (d.safe_qty ? "none: the account is observed" : "none") : `${d.order_id}: ${d.safe_qty > 0 ? "buy" : "sell"} ${number(Math.abs(d.safe_qty))} at ${number(d.price)}, ${d.time_in_force}`,
    ...(d.cancel_order_id !== null && { [d.proposed_qty ? "Replaces" : "Cancels"]: d.cancel_order_id }),
    ...(d.parent_id !== null && { Parent: `${d.parent_id}, with ${number(d.parent_qty_left)} left to send` }),
    Reward: `${number(d.shaped_reward)}, after a penalty of ${number(d.penalty_applied)}`,
    Limits: `version ${d.limits_version}`,
    Decision: `number ${d.decision_no} of partition ${d.partition}`,
    "Trace id": d.trace_id ?? "none",
  }).map(([name, value]) => make("tr", "", make("td", "", name), make("td", "", value)));
}

// Returns the function that narrows the table to a zoomed range.
function showTable(data, columns) {
  const body = element("decisions").tBodies[0], all = [...columns.decided_at.keys()];
  const stamp = (offset) => new Date(data.origin / 1000 + offset).toISOString().replace("T", " ");
  const isOneDay = stamp(0).slice(0, 10) === stamp(data.span).slice(0, 10);
  const time = (offset) => stamp(offset).slice(isOneDay ? 11 : 0, -1);
  const searched = ["account", "symbol", "policy_id", "episode_id", "reason_codes", "order_id", "cancel_order_id", "parent_id", "trace_id"];
  let texts, found, shown, range = null;

  function rowOf(place) {
    const d = Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[place]]));
    const cells = [
      ["time", time(d.decided_at)], ["", `${d.account} ${d.symbol}`], ["", d.policy_id], ["", d.episode_id], ["n", d.step],
      ["n", d.policy_id === "shield" && !d.proposed_qty ? "–" : number(d.proposed_qty)], ["n", number(d.safe_qty)],
      [d.outcome, d.outcome + (d.reason_codes.length ? `: ${d.reason_codes.join(", ")}` : "")], ["", [d.order_id, d.cancel_order_id && `(cancel of ${d.cancel_order_id})`].filter(Boolean).join(" ")],
    ];
    const row = Object.assign(make("tr", "decision", ...cells.map(([className, text]) => make("td", className, text))), { tabIndex: 0 });
    row.onclick = () => {
      if (!row.classList.toggle("open")) return row.nextSibling.remove();
      const both = make("div", "", make("table", "", ...factsOf(d)), make("table", "", ...chainOf(d, data.guards)));
      row.after(make("tr", "chain", Object.assign(make("td", "", both), { colSpan: cells.length })));
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
    return row;
  }

  function showMore() {
    body.append(...found.slice(shown, (shown += PAGE_ROWS)).map(rowOf));
    element("more").hidden = shown >= found.length;
  }

  function filter() {
    const words = element("search").value.toLowerCase().split(/\s+/).filter(Boolean), outcomes = element("outcome").value;
    if (words.length) texts ??= all.map((n) => [time(columns.decided_at[n]), ...searched.map((name) => columns[name][n])].join(" ").toLowerCase());
    found = all.filter((n) => (!outcomes || outcomes.includes(columns.outcome[n]))
      && (!range || (range[0] <= columns.decided_at[n] && columns.decided_at[n] <= range[1]))
      && words.every((word) => texts[n].includes(word)));
    element("found").textContent = `${number(found.length)} of ${number(all.length)}${range ? `, from ${time(range[0])} to ${time(range[1])}` : ""}`;
    shown = 0;
    body.replaceChildren();
    showMore();
  }

  element("search").oninput = element("outcome").onchange = filter;
  element("more").onclick = showMore;
  filter();
  return (ends) => {
    range = ends;
    filter();
  };
}
