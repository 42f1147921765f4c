// Time against cost, for the same work.

/** An axis that holds `values`: from zero, or logarithmic if they are far apart. */
function spanningAxis(title, values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const isLog = low > 0 && high > 10 * low;
  const place = isLog ? Math.log10 : (value) => value;
  const margin = 0.15 * (place(high) - (isLog ? place(low) : 0)) || 1;
  const range = [isLog ? place(low) - margin : 0, place(high) + margin];
  return {
    settings: axis(title, { range, ...(isLog && { type: "log", ...logTicks(values) }) }),
    share: (value) => (place(value) - range[0]) / (range[1] - range[0]),
    /** Plotly takes a line's place as a value, and its label's as the logarithm. */
    limit(along, value, text) {
      const limit = limitLine(along, value, text, colour("bad"));
      limit.annotation[along] = place(value);
      return limit;
    },
  };
}

function frontierPicture({ work, in_money: inMoney, points, deadline, budget }) {
  const unit = timeUnit(Math.min(...points.map((point) => point.time)));
  const x = (point) => point.time / unit.size;
  const y = (point) => (inMoney ? point.money : point.gpu_hours);
  const times = [...points.flatMap((point) => point.time_range), ...(deadline ? [deadline] : [])];
  const costs = [...points.map(y), ...(inMoney && budget ? [budget] : [])];
  const timeAxis = spanningAxis(`time (${unit.name})`, times.map((time) => time / unit.size));
  const costAxis = spanningAxis(inMoney ? "cost" : "GPU-hours", costs);

  const brief = (point) => point.label.replace(/\b(cluster|training)\.(?=[\w.]+=)/g, "");
  // A label that would cover a weightier one is left to the hover.
  const labelled = [];
  const weight = (point) => 2 * point.own + point.on_frontier;
  for (const point of [...points].sort((a, b) => weight(b) - weight(a))) {
    const letters = (other) => Math.min(26, brief(point).length) + Math.min(26, brief(other).length);
    const covers = (other) =>
      Math.abs(timeAxis.share(x(other)) - timeAxis.share(x(point))) < 0.008 * letters(other) &&
      Math.abs(costAxis.share(y(other)) - costAxis.share(y(point))) < 0.09;
    if (!labelled.some(covers)) labelled.push(point);
  }

  const trace = (name, own, ownColour, mode) => ({
    name, mode, x: own.map(x), y: own.map(y), line: { color: ownColour, width: 2 }, cliponaxis: false,
    marker: { color: ownColour, size: own.map((point) => (point.own ? 15 : 9)), opacity: 1, line: { width: 0 } },
    error_x: {
      array: own.map((point) => (point.time_range[1] - point.time) / unit.size),
      arrayminus: own.map((point) => (point.time - point.time_range[0]) / unit.size),
      color: faded(ownColour, 0.35), thickness: 2, width: 0,
    },
    text: own.map((point) => (labelled.includes(point) ? shortLabel(brief(point), 26) : "")),
    textposition: "top center",
    hoverinfo: "text",
    hovertext: own.map((point) =>
      hoverText(
        point.label, point.detail, timeText(point.time), rangeText(point.time_range, timeText),
        `${numberText(point.gpu_hours)} GPU-hours`,
        point.money !== null && `costs ${numberText(point.money)}`,
      ),
    ),
  });
  const limits = [
    deadline && timeAxis.limit("x", deadline / unit.size, "deadline"),
    inMoney && budget && costAxis.limit("y", budget, "budget"),
  ].filter(Boolean);
  const [best, beaten] = [true, false].map((is) => points.filter((point) => point.on_frontier === is));
  return {
    name: "frontier",
    title: `Time and cost of ${work}`,
    caption: [
      "Of these, none is both faster and cheaper than a point on the frontier.",
      !inMoney && "Without a price for each, cost is in GPU-hours.",
    ],
    traces: [
      trace("others", beaten, colour("faint"), "markers+text"),
      trace("frontier", best, colour("accent"), "lines+markers+text"),
    ],
    layout: {
      showlegend: true,
      xaxis: timeAxis.settings,
      yaxis: costAxis.settings,
      shapes: limits.map((limit) => limit.shape),
      annotations: limits.map((limit) => limit.annotation),
    },
  };
}
