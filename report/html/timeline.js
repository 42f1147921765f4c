// The step's timeline: a row for each stream, and a bar for each task.

/** The kinds of bar, by the name of their colour. */
const WORK = {
  forward: "forward", backward: "backward", optimizer: "optimizer", launch: "Python",
  nvlink: "NVLink", pcie: "PCIe", network: "network", "cpu-optimizer": "CPU optimizer",
  input: "input", storage: "NVMe",
};

function kindOfWork(name, cause) {
  if (cause !== "compute") return cause;
  return ["forward", "backward"].find((kind) => name.startsWith(kind)) ?? "optimizer";
}

/** "GPU 0, 1, 2, 3" as "GPU 0–3". */
function processText(process) {
  return process.replace(/\d+(, \d+){2,}$/, (list) => {
    const gpus = list.split(", ").map(Number);
    return gpus.at(-1) - gpus[0] === gpus.length - 1 ? `${gpus[0]}–${gpus.at(-1)}` : list;
  });
}

const laneText = (lane) => [processText(lane.process), lane.name].filter(Boolean).join(" · ");

function timelineTraces(timeline, unit) {
  const bars = timeline.lanes.flatMap((lane, row) =>
    lane.bars.map(([start, end, name, cause, spans]) => ({
      row, start, end, kind: kindOfWork(name, cause),
      hover: hoverText(
        spans > 1 ? `${name}, and ${counted(spans - 1, "shorter task")}` : name,
        `${timeText(end - start)}, from ${timeText(start)}`,
        laneText(lane),
      ),
    })),
  );
  return Object.entries(WORK).flatMap(([kind, name]) => {
    const own = bars.filter((bar) => bar.kind === kind);
    if (own.length === 0) return [];
    return {
      type: "bar", orientation: "h", name, width: 0.72,
      y: own.map((bar) => bar.row),
      base: own.map((bar) => bar.start / unit.size),
      x: own.map((bar) => (bar.end - bar.start) / unit.size),
      // Plotly widens an opaque bar to a whole pixel, and then an idle stream looks busy.
      marker: { color: faded(colour(kind), 0.99), line: { width: 0 } },
      hovertext: own.map((bar) => bar.hover), hoverinfo: "text",
    };
  });
}

/** Frames the pass that stands for all between the first and the last. */
function repeatedPass(timeline, unit) {
  if (timeline.repeats === 1) return { shapes: [], annotations: [] };
  const [x0, x1] = timeline.repeated.map((time) => time / unit.size);
  const line = { color: colour("faint"), width: 1, dash: "dot" };
  const label = {
    text: `${timeline.repeats} times`, x: (x0 + x1) / 2, y: 0, yref: "paper", yanchor: "bottom",
    showarrow: false,
  };
  return { shapes: [{ type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, line }], annotations: [label] };
}

function timelineCaption({ timeline, result }) {
  const shown = `so ${timeText(timeline.length)} of the step's ${timeText(result.step_time)} are drawn.`;
  const passes = `Only ${timeline.micro_batches} of the ${result.grad_accum} micro-batches are laid out`;
  return [
    "Drag to zoom, hover for details, double-click to go back.",
    timeline.repeats > 1 && `The framed pass stands for ${timeline.repeats}, ${shown}`,
    timeline.micro_batches < result.grad_accum && `${passes}, ${shown}`,
    timeline.has_exchanges && "Collectives inside layers are part of forward and backward.",
    timeline.lanes_left_out > 0 && `${counted(timeline.lanes_left_out, "more stream")}: see --trace.`,
    timeline.grain > 0 && `Tasks within ${timeText(timeline.grain)} are drawn as one.`,
  ];
}

function timelinePicture(job) {
  const { timeline } = job;
  const unit = timeUnit(timeline.length);
  const rows = timeline.lanes.length;
  const labels = timeline.lanes.map((lane) => plain(laneText(lane)));
  labels[0] = `<b>${labels[0]}</b>`;
  return {
    name: "timeline",
    title: "One step, stream by stream",
    caption: timelineCaption(job),
    wide: true,
    hasButtons: true,
    leastWidth: 560,
    traces: timelineTraces(timeline, unit),
    layout: {
      height: 70 + rows * (rows > 12 ? 17 : 30),
      barmode: "overlay",
      showlegend: true,
      xaxis: axis("", { ticksuffix: ` ${unit.name}`, range: [0, timeline.length / unit.size] }),
      yaxis: axis("", {
        tickvals: labels.map((_, row) => row), ticktext: labels, ticks: "outside",
        tickcolor: colour("card"), showgrid: false, fixedrange: true,
        range: [rows - (timeline.repeats > 1 ? -0.4 : 0.5), -0.5],
      }),
      ...repeatedPass(timeline, unit),
    },
  };
}
