// What the fullest GPU has allocated through the step, by cause.

/** In the order of a level's columns, after its time. */
const MEMORY_CAUSES = ["weights", "optimizer", "buffers", "gradients", "activations"];

function memoryPicture(job) {
  const { memory: levels, result } = job;
  const unit = timeUnit(levels.at(-1)[0]);
  const x = levels.map((level) => level[0] / unit.size);
  const sumOf = (level, causes) => level.slice(1, causes + 1).reduce((sum, size) => sum + size);

  // Plotly's own stacking would merge the levels of one instant, which are the peaks.
  const areas = MEMORY_CAUSES.flatMap((cause, index) => {
    if (levels.every((level) => level[index + 1] === 0)) return [];
    return {
      x, y: levels.map((level) => sumOf(level, index + 1) / GIB), name: cause,
      mode: "lines", line: { width: 0, simplify: false },
      fill: "tonexty", fillcolor: faded(colour(cause), 0.8), hoverinfo: "skip",
    };
  });
  // A brief peak is only an outline, so the lowest cause that has it is drawn last.
  const outlines = [...areas].reverse().map((area) => ({
    ...area, fill: "none", showlegend: false,
    line: { color: colour(area.name), width: 1, simplify: false },
  }));
  const totals = levels.map((level) => sumOf(level, MEMORY_CAUSES.length));
  const hover = {
    x, y: totals.map((total) => total / GIB), mode: "lines", line: { width: 0 }, showlegend: false,
    hoverinfo: "text",
    hovertext: levels.map((level, at) =>
      hoverText(
        `${sizeText(totals[at])} at ${timeText(level[0])}`,
        ...MEMORY_CAUSES.map((cause, index) => `${cause}: ${sizeText(level[index + 1])}`).reverse(),
      ),
    ),
  };

  const overhead = result.needed - result.allocated;
  const room = result.capacity - overhead;
  const limit = limitLine("y", room / GIB, `room for ${sizeText(room)}`, colour("bad"));
  const showsLimit = room > 0 && room < 4 * result.allocated;
  const top = Math.max(result.allocated, showsLimit ? room : 0);
  return {
    name: "memory",
    title: "Memory of the fullest GPU",
    caption: [
      `PyTorch allocates up to ${sizeText(result.allocated)}. CUDA, NCCL and fragmentation take`,
      `another ${sizeText(overhead)}, and the GPU has ${sizeText(result.capacity)}.`,
      job.of_longest_batch && "This is the step with the longest texts.",
    ],
    traces: [...areas, ...outlines, hover],
    layout: {
      hovermode: "x",
      legend: { ...LEGEND, itemclick: false, itemdoubleclick: false },
      xaxis: axis("", { ticksuffix: ` ${unit.name}`, range: [0, x.at(-1)], showgrid: false }),
      yaxis: axis("GiB", { range: [0, (1.1 * top) / GIB] }),
      shapes: showsLimit ? [limit.shape] : [],
      annotations: showsLimit ? [limit.annotation] : [],
    },
  };
}
