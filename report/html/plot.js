// What all charts share. It uses only what plotly.js has had since version 2.6.
//
// A picture is {name, title, caption, traces, layout}, and perhaps `wide`, `leastWidth` and
// `hasButtons`.

const LEGEND = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" };

const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Of a colour of six hexadecimal digits. */
function faded(hex, opacity) {
  const parts = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  return `rgba(${parts.join(",")},${opacity})`;
}

function seriesColour(index) {
  const names = ["accent", "nvlink", "pcie", "optimizer", "network", "input", "storage"];
  return colour(names[index % names.length]);
}

function axis(title, settings) {
  return {
    ...(title && { title: { text: title, font: { size: 12 }, standoff: 6 } }),
    gridcolor: colour("line"),
    zeroline: false,
    automargin: true,
    ...settings,
  };
}

/** A dashed line across the chart at `value` of the axis "x" or "y", with its label. */
function limitLine(along, value, text, lineColour) {
  const across = along === "x" ? "y" : "x";
  const line = { color: lineColour, width: 1.5, dash: "dash" };
  return {
    shape: {
      type: "line", line, [`${across}ref`]: "paper", [`${across}0`]: 0, [`${across}1`]: 1,
      [`${along}0`]: value, [`${along}1`]: value,
    },
    annotation: {
      text, [along]: value, [across]: along === "x" ? 0 : 1, [`${across}ref`]: "paper",
      xanchor: "right", yanchor: "bottom", showarrow: false,
      font: { color: lineColour }, bgcolor: faded(colour("card"), 0.8),
    },
  };
}

/** A curve within the band of its ranges. A point is {x, y, range, fits, hover}, perhaps `own`. */
function curveWithBand(label, points, index) {
  const own = seriesColour(index);
  const x = points.map((point) => point.x);
  const end = (which) => points.map((point) => point.range[which]);
  const band = {
    x: [...x, ...[...x].reverse()], y: [...end(1), ...end(0).reverse()],
    mode: "lines", line: { width: 0 }, fill: "toself", fillcolor: faded(own, 0.16),
    hoverinfo: "skip", showlegend: false, legendgroup: `${index}`,
  };
  const curve = {
    x, y: points.map((point) => point.y),
    name: shortLabel(label), legendgroup: `${index}`,
    mode: "lines+markers", line: { color: own, width: 2 },
    marker: {
      size: points.map((point) => (point.own ? 14 : 8)), opacity: 1,
      color: points.map((point) => (point.fits ? own : colour("card"))),
      line: { color: own, width: 2 },
    },
    hovertext: points.map((point) => point.hover), hoverinfo: "text",
  };
  return [band, curve];
}

/** The picture's card, which is drawn into by `draw` once it has its place and so its width. */
function cardOf(picture) {
  const chart = element("div", "chart");
  chart.style.minWidth = `${picture.leastWidth ?? 0}px`;
  const caption = element("p", "caption", picture.caption.filter(Boolean).join(" "));
  const card = element("section", "picture", element("h2", "", picture.title), caption, chart);
  card.classList.toggle("wide", Boolean(picture.wide));
  card.id = picture.name;

  const layout = {
    height: 300,
    margin: { l: 10, r: 10, t: 30, b: 24, pad: 3 },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("faint") },
    legend: LEGEND,
    hovermode: "closest",
    hoverlabel: {
      align: "left", bgcolor: colour("card"), bordercolor: colour("faint"),
      font: { color: colour("ink") },
    },
    modebar: { bgcolor: colour("card"), color: colour("faint"), activecolor: colour("accent") },
    ...picture.layout,
  };
  // The buttons are named one by one, since some of the usual ones lead to a web site.
  const settings = {
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
    displayModeBar: Boolean(picture.hasButtons),
    displaylogo: false,
    showTips: false,
    doubleClick: "reset",
    responsive: true,
  };
  return { card, draw: () => Plotly.newPlot(chart, picture.traces, layout, settings) };
}

/** Ticks at 1, 2 and 5 that are written out, where Plotly would give 20 and 200 both as "2". */
function logTicks(values) {
  const decades = Math.log10(Math.max(...values) / Math.min(...values));
  if (decades < 1) return {};
  const steps = decades > 3 ? [1] : [1, 2, 5];
  const powers = Array.from({ length: 20 }, (_, index) => 10 ** (index - 6));
  const tickvals = powers.flatMap((power) => steps.map((step) => step * power));
  return { tickvals, ticktext: tickvals.map(ALL_DIGITS.format) };
}
