// One node as a tree from its CPUs down, with each link in the colour of its load.

const LOAD_CLASSES = [
  { below: Number.MIN_VALUE, name: "idle" },
  { below: 0.1, name: "under 10%" },
  { below: 0.35, name: "10–35%" },
  { below: 0.7, name: "35–70%" },
  { below: Infinity, name: "over 70%" },
];
const PART_ROWS = ["memory", "socket", "switch", "gpu", "nvswitch", "network"];
const ROW_OF_KIND = { drives: "memory", nic: "gpu" };

const loadOf = (wire) => Math.max(...wire.loads.map((load) => load.busy));
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** The job's parts and wires, with the network as a part and without idle drives. */
function graphOf(job) {
  const parts = job.parts.map((part) => ({ ...part }));
  const network = { kind: "network", name: counted(job.result.nodes - 1, "more node"), detail: "" };
  const wires = job.wires
    .filter((wire) => wire.kind !== "drives" || loadOf(wire) > 0)
    .map((wire) => ({ ...wire, upper: parts[wire.upper], lower: parts[wire.lower] }));
  for (const wire of wires.filter((each) => each.kind === "nic")) {
    wires.push({ ...wire, kind: "cable", upper: network, lower: wire.lower });
  }
  return { wires, parts: [...new Set(wires.flatMap((wire) => [wire.upper, wire.lower]))] };
}

/** Gives GPUs and NICs a column each, and centres the other parts on them. Returns the counts. */
function placeParts({ parts, wires }) {
  const below = (part, ...kinds) =>
    wires.filter((wire) => wire.upper === part && kinds.includes(wire.kind)).map((wire) => wire.lower);
  let columns = 0;
  const place = (part) => {
    // NICs stand evenly among the GPUs that they serve.
    const children = [below(part, "pcie", "coherent"), below(part, "nic")]
      .flatMap((like) => like.map((child, index) => ({ child, order: index / like.length })))
      .sort((a, b) => a.order - b.order)
      .map(({ child }) => child);
    children.forEach(place);
    part.x = children.length > 0 ? mean(children.map((child) => child.x)) : columns++;
    const stores = below(part, "memory", "drives");
    stores.forEach((store, index) => (store.x = part.x + index - (stores.length - 1) / 2));
  };
  parts.filter((part) => part.kind === "socket").forEach(place);

  const rowName = (part) => ROW_OF_KIND[part.kind] ?? part.kind;
  const hasArcs = wires.some((wire) => wire.upper.kind === "gpu");
  const rows = PART_ROWS.filter(
    (row) => parts.some((part) => rowName(part) === row) || (row === "nvswitch" && hasArcs),
  );
  for (const part of parts) {
    part.y = rows.indexOf(rowName(part));
    if (part.x !== undefined) continue;
    const ends = below(part, "nvlink", "cable").map((end) => end.x);
    const margin = ends.length > 1 ? 0.45 : Math.max(0.45, columns / 10);
    part.span = [Math.max(-0.5, Math.min(...ends) - margin), Math.min(columns - 0.5, Math.max(...ends) + margin)];
    part.x = mean(part.span);
  }
  return { columns, rows: rows.length };
}

/** Its second point is its middle. Wires along a row bend around what is between. */
function pathOf({ upper, lower, kind }, columns) {
  if (upper.span) {
    const middle = kind === "cable" ? upper.y - 0.5 : (upper.y + lower.y) / 2;
    return { x: [lower.x, lower.x, lower.x], y: [upper.y, middle, lower.y] };
  }
  if (upper.y < lower.y) {
    const knee = lower.y - 0.36;
    return {
      x: [upper.x, (upper.x + lower.x) / 2, lower.x, lower.x],
      y: [upper.y, upper.x === lower.x ? lower.y - 0.5 : (upper.y + knee) / 2, knee, lower.y],
    };
  }
  const distance = Math.abs(upper.x - lower.x);
  let bend = 0;
  if (kind === "nvlink") bend = 0.55 + (0.65 * (distance - 1)) / columns;
  if (kind === "sockets" && lower.name !== "CPU 1") bend = 0.4;
  return {
    x: [upper.x, (upper.x + lower.x) / 2, lower.x],
    y: [upper.y, (upper.y + lower.y) / 2 + bend, lower.y],
  };
}

function wireTrace(wire, path) {
  const index = LOAD_CLASSES.findIndex((each) => loadOf(wire) < each.below);
  const own = colour(`load-${index}`);
  const width = Math.min(7, Math.max(2, 1.6 * Math.log10(wire.rate / 2e8)));
  const loads = wire.loads.map((load) => `${load.name}: busy ${percentText(load.busy)} of the step`);
  const shape = wire.upper.y === wire.lower.y ? "spline" : "linear";
  return {
    ...path, mode: "lines", line: { color: own, width, shape, smoothing: 1.3 }, showlegend: false,
    hovertext: hoverText(wire.speed, ...loads),
    hoverinfo: path.x.map((_, at) => (at === 0 || at === path.x.length - 1 ? "none" : "text")),
  };
}

function partLabel(part, columns) {
  const isGpu = part.kind === "gpu";
  const name = plain(part.name);
  const text = columns > 10 && (isGpu || part.kind === "nic") ? name.replace(" ", "<br>") : name;
  return {
    x: part.x, y: part.y, text: isGpu ? `<b>${text}</b>` : text, showarrow: false,
    font: { color: colour("ink"), size: columns > 6 ? 10 : 12 },
    ...(part.detail && { hovertext: hoverText(part.name, part.detail) }),
    ...(!part.span && {
      bgcolor: colour("part"), bordercolor: colour(isGpu ? "accent" : "faint"),
      borderpad: columns > 6 ? 2 : 7,
    }),
  };
}

/** A label that would cover another is left to the hover. A NIC's is on its cable. */
function loadLabels(wires, paths, columns) {
  const labels = [];
  wires.forEach((wire, index) => {
    const [x, y] = [paths[index].x[1], paths[index].y[1]];
    const covers = (other) => Math.abs(other.x - x) < columns / 14 && Math.abs(other.y - y) < 0.25;
    if (wire.kind === "nic" || loadOf(wire) < 0.01 || labels.some(covers)) return;
    labels.push({
      x, y, text: percentText(loadOf(wire)), showarrow: false, bgcolor: colour("card"),
      borderpad: 0, font: { color: colour("ink"), size: 10 },
    });
  });
  return labels;
}

function machineCaption(job, wires) {
  const busiest = wires.flatMap((wire) => wire.loads).reduce((a, b) => (b.busy > a.busy ? b : a));
  return [
    `On ${job.hardware}.`,
    "Colour is the share of the step that a link is busy.",
    busiest.busy < 0.01 ? "None reaches 1%." : `The busiest is ${busiest.name}.`,
  ];
}

function machinePicture(job) {
  const graph = graphOf(job);
  const { columns, rows } = placeParts(graph);
  const paths = graph.wires.map((wire) => pathOf(wire, columns));
  const bars = graph.parts.filter((part) => part.span).map((part) => ({
    type: "rect", x0: part.span[0], x1: part.span[1], y0: part.y - 0.2, y1: part.y + 0.2,
    fillcolor: colour("part"), line: { color: colour("faint"), width: 1 },
  }));
  const legend = LOAD_CLASSES.map(({ name }, index) => ({
    name, x: [null], y: [null], mode: "markers",
    marker: { color: colour(`load-${index}`), symbol: "square", size: 11 },
  }));
  const reach = Math.max(columns, 3) / 2;
  return {
    name: "machine",
    title: job.result.nodes > 1 ? "The first node and its links" : "The machine and its links",
    caption: machineCaption(job, graph.wires),
    wide: columns > 16,
    leastWidth: 32 * columns,
    traces: [...graph.wires.map((wire, index) => wireTrace(wire, paths[index])), ...legend],
    layout: {
      height: Math.max(300, 58 * rows + 20),
      margin: { l: 0, r: 0, t: 30, b: 0 },
      xaxis: { visible: false, range: [(columns - 1) / 2 - reach, (columns - 1) / 2 + reach] },
      yaxis: { visible: false, range: [rows - 0.6, -0.4] },
      dragmode: false,
      shapes: bars,
      annotations: [...loadLabels(graph.wires, paths, columns), ...graph.parts.map((part) => partLabel(part, columns))],
    },
  };
}
