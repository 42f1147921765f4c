// Speed-ups with their ranges: of options, of fixes, and along a sweep.

const gainHover = (title, gain) =>
  hoverText(
    title, `${timesText(gain.speedup)} as fast`, rangeText(gain.range, timesText),
    !gain.fits && "does not fit",
  );

function gainsPicture(gains, command) {
  const rows = gains.map((_, row) => row);
  const colourOf = ({ range, fits }) => {
    if (!fits || range[1] < 0.97) return colour("bad");
    return colour(range[0] > 1.03 ? "good" : "faint");
  };
  const traces = gains.map((gain, row) => ({
    x: [gain.speedup], y: [row], mode: "markers",
    marker: { color: colourOf(gain), size: 11, symbol: gain.fits ? "circle" : "circle-open" },
    error_x: {
      array: [gain.range[1] - gain.speedup], arrayminus: [gain.speedup - gain.range[0]],
      color: colourOf(gain), thickness: 2, width: 5,
    },
    hovertext: gainHover(gain.label, gain), hoverinfo: "text",
  }));
  const figures = gains.map((gain, row) => ({
    x: gain.range[1], y: row, xanchor: "left", xshift: 8, showarrow: false, bgcolor: colour("card"),
    text: gain.fits ? timesText(gain.speedup) : "does not fit", font: { color: colour("ink") },
  }));
  const ends = [0.9, 1.1, ...gains.flatMap((gain) => gain.range)];
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const range = [Math.max(0, least - 0.05 * (most - least)), most + 0.15 * (most - least)];
  return {
    name: "gains",
    title: command === "explain" ? "What each fix gains" : "Each option against the baseline",
    caption: ["In samples a second, with the likely range. The dashed line is no change."],
    wide: true,
    traces,
    layout: {
      height: 50 + 30 * gains.length,
      margin: { l: 10, r: 10, t: 10, b: 24 },
      showlegend: false,
      xaxis: axis("", { ticksuffix: "×", range }),
      yaxis: axis("", {
        tickvals: rows, ticktext: gains.map((gain) => shortLabel(gain.label, 48)), ticks: "outside",
        tickcolor: colour("card"), range: [gains.length - 0.5, -0.5], fixedrange: true,
      }),
      shapes: [limitLine("x", 1, "", colour("faint")).shape],
      annotations: figures,
    },
  };
}

function sweepPicture({ sweep, swept_key: key, swept_values: values }) {
  const first = sweep[0].points;
  const x = values.length > 0 ? values : first.map((_, index) => index);
  const isLog = Math.min(...x) > 0 && Math.max(...x) > 10 * Math.min(...x);
  const every = Math.ceil(x.length / 12);
  const thinned = (list) => list.filter((_, index) => index % every === 0);
  const baseline = limitLine("y", 1, "the baseline", colour("faint"));
  const pointsOf = (curve) =>
    curve.points.map((gain, index) => ({
      x: x[index], y: gain.speedup, range: gain.range, fits: gain.fits,
      hover: gainHover(`${curve.label} at ${gain.label}`, gain),
    }));
  return {
    name: "sweep",
    title: `Along ${key}`,
    caption: [
      "Samples a second against the baseline. The band is the likely range.",
      sweep.some((curve) => curve.points.some((gain) => !gain.fits)) && "Hollow dots do not fit.",
    ],
    wide: true,
    traces: sweep.flatMap((curve, index) => curveWithBand(curve.label, pointsOf(curve), index)),
    layout: {
      showlegend: sweep.length > 1,
      xaxis: axis("", {
        type: isLog ? "log" : "linear",
        tickvals: thinned(x), ticktext: thinned(first).map((gain) => shortLabel(gain.label)),
      }),
      yaxis: axis("speed-up", { ticksuffix: "×", rangemode: "tozero" }),
      shapes: [baseline.shape],
      annotations: [baseline.annotation],
    },
  };
}
