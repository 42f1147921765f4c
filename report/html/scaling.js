// Throughput on fewer and more GPUs.

function scaledPoint({ hardware, own, result }) {
  const rate = result.samples_per_second;
  const range = result.step_time_range.map((time) => (rate * result.step_time) / time).reverse();
  return {
    x: result.gpus, y: rate, range, own, fits: result.fits,
    hover: hoverText(
      hardware,
      `${numberText(rate)} samples/s`,
      rangeText(range, numberText),
      `${timeText(result.step_time)} a step of ${counted(result.global_batch, "sample")}`,
      result.fits ? `bottleneck: ${result.bottleneck}` : "does not fit",
    ),
  };
}

function scalingPicture(scaling) {
  const curves = scaling.map((curve) => curve.points.map(scaledPoint));
  const points = curves.flat();
  const counts = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
  const first = curves[0].find((point) => point.fits) ?? curves[0][0];
  const perfect = {
    name: "perfect scaling", x: counts, y: counts.map((count) => (first.y * count) / first.x),
    mode: "lines", line: { color: colour("faint"), width: 1, dash: "dot" }, hoverinfo: "skip",
  };
  return {
    name: "scaling",
    title: "With fewer or more GPUs",
    caption: [
      "Each GPU keeps its batch. The band is the likely range; the large dot is your count.",
      points.some((point) => !point.fits) && "Hollow dots do not fit in memory.",
    ],
    traces: [
      ...curves.flatMap((curve, index) => curveWithBand(scaling[index].label, curve, index)),
      perfect,
    ],
    layout: {
      xaxis: axis("GPUs", { type: "log", tickvals: counts, tickformat: ",d" }),
      yaxis: axis("samples a second", { type: "log", ...logTicks(points.flatMap((point) => point.range)) }),
    },
  };
}
