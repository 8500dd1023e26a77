const LANES = { alerts: [AMBER, "triangle-up"], stops: [RED, "square"], limits: [BLUE, "diamond"] };
const wrapped = (text) => (text.match(/.{1,80}(\s|$)|.{1,80}/gs) || []).map(asLabel).join("<br>");

function showPlots(data, onZoom) {
  const origin = data.origin / 1000;
  // Plotly would show a number in the reader's own zone. It leaves a written time as it is.
  const written = (offset) => new Date(origin + offset).toISOString().slice(0, -1);
  const times = (offsets) => offsets.map(written);
  const margin = Math.max(5, data.span / 100);
  const whole = [-margin, data.span + margin];
  let range = whole;

  const marks = data.events.filter(([at, lane]) => lane !== "alerts" && at > 0).slice(0, 40).map(([at, lane]) => ({
    type: "line", x0: written(at), x1: written(at), yref: "paper", y0: 0, y1: 1, layer: "below",
    line: { color: LANES[lane][0], width: 1, dash: "dot" }, opacity: 0.6,
  }));

  async function draw(id, title, height, traces, yaxis = {}, more = {}) {
    const plot = element(id), isNew = !plot.data;
    await Plotly.react(plot, traces, {
      ...plotLayout(title, height), shapes: marks,
      xaxis: { type: "date", range: times(range), gridcolor: GRID, hoverformat: "%H:%M:%S.%L" },
      yaxis: { fixedrange: true, gridcolor: GRID, zerolinecolor: "#c5ccd4", ...yaxis }, ...more,
    }, { ...PLOT_OPTIONS, doubleClick: false });
    if (isNew) {
      plot.on("plotly_relayout", (change) => {
        if ("xaxis.range[0]" in change) zoom(plot.layout.xaxis.range.map((end) => Date.parse(end.replace(" ", "T") + "Z") - origin));
      });
    }
  }

  function zoom(ends) {
    range = ends;
    for (const plot of document.querySelectorAll(".plot")) if (plot.data) Plotly.relayout(plot, { "xaxis.range": times(ends) });
    onZoom(ends === whole ? null : ends);
  }

  function drawEvents() {
    // A marker is named where there is room before the next.
    const labels = (events) => events.map(([at, , kind], n) => ((events[n + 1]?.[0] ?? Infinity) - at > (data.span * kind.length) / 90 ? ` ${kind}` : ""));
    const traces = Object.entries(LANES).map(([lane, [color, symbol]]) => {
      const events = data.events.filter((event) => event[1] === lane);
      return {
        x: times(events.map(([at]) => at)), y: events.map(() => Object.keys(LANES).indexOf(lane)), mode: "markers+text",
        text: labels(events), textposition: "middle right", textfont: { color, size: 11 }, cliponaxis: false,
        hovertext: events.map(([, , kind, text]) => `<b>${kind}</b><br>${wrapped(text)}`), hovertemplate: "%{x}<br>%{hovertext}<extra></extra>",
        marker: { color, size: 10, symbol: events.map(([, , kind]) => (kind === "RESUME" ? "square-open" : symbol)) },
        hoverlabel: { align: "left" },
      };
    });
    const lanes = { tickvals: [0, 1, 2], ticktext: Object.keys(LANES), range: [-0.6, 2.6], zeroline: false };
    return draw("events", "Limit changes, stops and alerts", 130, traces, lanes, { showlegend: false });
  }

  function drawBook(book) {
    if (!book) return;
    const { holdings, steps, vetoes } = book;
    // A level holds until the next change, and the last one to the end of the window.
    const level = (name, at, values, line, more) => ({
      name, x: times([...at, data.span]), y: [...values, values.at(-1)], mode: "lines", line: { shape: "hv", width: 1.5, ...line }, ...more,
    });
    const isDense = steps.at.length > 1000;
    const dots = (name, at, y, marker) => ({
      name, x: times(at.filter((_, n) => y[n] !== null)), y: y.filter((value) => value !== null), mode: "markers", cliponaxis: false,
      marker: isDense ? { ...marker, size: marker.size * 0.6 } : marker,
    });
    const limit = { color: RED, dash: "dash" };
    const budgets = [["episode", holdings.episode_left, BLUE], ["day", holdings.daily_left, GREEN]]
      .filter(([, left]) => left.some((value) => value !== null));
    // One absurd proposal would flatten the rest, so it is drawn at the edge.
    const edge = 10 * [...steps.routed, ...steps.cleared].reduce((most, qty) => Math.max(most, Math.abs(qty)), 0) || 1e15;
    const clamped = (qty) => qty && Math.max(-edge, Math.min(edge, qty));
    const beyond = steps.proposed.map((qty) => (Math.abs(qty) > edge ? qty : null));
    element("thinned").hidden = !book.thinned;
    return Promise.all([
      draw("position", `Position and working orders against the cap: ${asLabel(book.name)}`, 230, [
        level("if working sells fill", holdings.at, holdings.short, { color: PALE, width: 1 }, { showlegend: false }),
        level("if working orders fill", holdings.at, holdings.long, { color: PALE, width: 1 }, { fill: "tonexty", fillcolor: PALE }),
        level("position", holdings.at, holdings.position, { color: BLUE }),
        level("cap", holdings.at, holdings.long_cap, limit),
        level("cap", holdings.at, holdings.short_cap.map((cap) => cap && -cap), limit, { showlegend: false }),
      ]),
      draw("orders", "Quantity proposed against routed (buys are positive)", 220, [
        dots("proposed", steps.at, steps.proposed.map(clamped), { color: GREY, size: 6, symbol: "circle-open" }),
        {
          ...dots("proposed, off the scale", steps.at, beyond.map(clamped), { color: AMBER, size: 11, symbol: "star" }),
          text: beyond.filter(Boolean).map(String), hovertemplate: "%{x}: %{text}",
        },
        dots("routed", steps.at, steps.routed, { color: BLUE, size: 4 }),
        dots("routed to clear the position", steps.at, steps.cleared, { color: GREEN, size: 6, symbol: "diamond" }),
        dots("vetoed: not a number", vetoes.at, vetoes.proposed.map((qty) => (qty === null ? 0 : null)), { color: RED, size: 7, symbol: "triangle-up" }),
        dots("vetoed", vetoes.at, vetoes.proposed.map(clamped), { color: RED, size: 7, symbol: "x-thin", line: { color: RED, width: 1.3 } }),
      ]),
      draw("spread", "Spread against its limit", 160, [
        { name: "spread at each decision", x: times(steps.at), y: steps.spread, mode: isDense ? "lines" : "lines+markers", line: { color: BLUE, width: isDense ? 0.5 : 1 }, marker: { size: 2 } },
        level("limit", steps.at, steps.max_spread, limit),
        dots("unusable quote", steps.at, steps.unusable, { color: RED, size: 7, symbol: "triangle-up" }),
      ], { rangemode: "tozero" }),
      draw("budget", budgets.length ? "Quantity budget left" : "No quantity budget is set for this book", budgets.length ? 160 : 70,
        budgets.map(([name, left, color], n) => level(n ? "day (right axis)" : `for the ${name}`, holdings.at, left, { color }, { yaxis: n ? "y2" : "y" })),
        { rangemode: "tozero", visible: budgets.length > 0 },
        { ...(budgets.length ? {} : { xaxis: { visible: false }, shapes: [] }), legend: { x: budgets.length > 1 ? 1.05 : 1.01, y: 1 }, yaxis2: { overlaying: "y", side: "right", rangemode: "tozero", fixedrange: true, showgrid: false, tickmode: "auto", tickfont: { color: GREEN } } }),
    ]);
  }

  function drawPolicies(policies) {
    const middle = (at) => written(at + data.width / 2);
    const bars = data.codes.map((code, n) => {
      const counts = new Map();
      for (const { slices } of policies) for (const [at, slice] of slices) if (slice[code]) counts.set(at, (counts.get(at) || 0) + slice[code]);
      const marker = { color: COLOURS[n % COLOURS.length], pattern: { shape: ["", "/", "."][Math.floor(n / COLOURS.length)] } };
      return { name: code, type: "bar", x: [...counts.keys()].map(middle), y: [...counts.values()], width: data.width * 0.9, marker };
    });
    const shares = (key) => policies.filter((policy) => !policy.own).map((policy) => {
      // The line breaks where the policy proposed nothing.
      const points = policy.slices.flatMap(([at, slice], n) => [
        ...(n && at - policy.slices[n - 1][0] > 1.5 * data.width ? [[at, null]] : []), [at, (slice[key] || 0) / slice.all],
      ]);
      return {
        name: asName(policy.name), x: points.map(([at]) => middle(at)), y: points.map(([, share]) => share), mode: "lines+markers",
        marker: { size: 4 }, line: { width: 1.6, color: COLOURS[data.policies.indexOf(policy) % COLOURS.length] },
      };
    });
    const percent = { tickformat: ".0%", hoverformat: ".1%", range: [-0.06, 1.06] };
    const seconds = data.width / 1000;
    const width = seconds < 60 ? `${seconds} s` : seconds < 3600 ? `${seconds / 60} min` : `${seconds / 3600} h`;
    return Promise.all([
      draw("codes", `Reason codes in each ${width}`, 270, bars.filter((bar) => bar.x.length), {}, { barmode: "stack" }),
      draw("rates", "Share of each policy's proposals that was intercepted", 170, shares("intercepted"), percent),
      draw("near", "Share that passed, but within a tenth of a limit", 170, shares("near"), percent),
    ]);
  }

  const [books, policies] = [element("book"), element("policy")];
  for (const { name } of data.books) books.add(new Option(name));
  for (const { name } of data.policies) policies.add(new Option(name));
  books.onchange = () => drawBook(data.books[books.selectedIndex]);
  policies.onchange = () => drawPolicies(policies.selectedIndex ? [data.policies[policies.selectedIndex - 1]] : data.policies);
  element("reset").onclick = () => zoom(whole);
  return Promise.all([drawEvents(), drawBook(data.books[0]), drawPolicies(data.policies)]);
}
