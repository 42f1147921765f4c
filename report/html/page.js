// Puts the page together, and draws it anew for another job, theme or printing.

const data = JSON.parse(document.getElementById("data").textContent);
const pictures = element("div", "pictures");
const darkWanted = matchMedia("(prefers-color-scheme: dark)");
const view = { job: 0, dark: darkWanted.matches, printing: false };

/** About what a sheet of A4 or letter paper has room for. */
const PRINT_WIDTH = "700px";

function tilesOf({ result }) {
  const tile = (title, value, remark, style = "") =>
    element("div", "tile", element("span", "", title), element("b", style, value), element("span", "", remark));
  const [rate, unit] = result.tokens_per_second
    ? [result.tokens_per_second, "tokens/s"]
    : [result.samples_per_second, "samples/s"];
  let [fit, style] = result.fits_gpu ? ["fits", "good"] : ["does not fit", "bad"];
  if (result.borderline) [fit, style] = ["borderline", ""];
  const step = data.command === "explain" ? "Expected step time" : "Step time";
  return element(
    "div", "row tiles",
    tile(result.fits ? step : `${step}, if it fitted`, timeText(result.step_time),
      rangeText(result.step_time_range, timeText)),
    tile("Throughput", `${numberText(rate)} ${unit}`, `${percentText(result.mfu)} of peak FLOP/s`),
    tile("GPU memory", sizeText(result.needed), `of ${sizeText(result.capacity)}: ${fit}`, style),
    tile("Bottleneck", WORK[result.bottleneck] ?? result.bottleneck,
      `${percentText(result.bottleneck_share)} of the step`),
  );
}

function jobButtons() {
  const buttons = data.jobs.map((job, index) => {
    const button = element("button", "", job.label);
    button.setAttribute("aria-pressed", index === view.job);
    button.onclick = () => {
      show({ job: index });
      pictures.querySelectorAll("nav button")[index].focus({ preventScroll: true });
    };
    return button;
  });
  const lead = data.method ? `Look into ${data.method} on` : "Look into";
  return element("nav", "", element("span", "", lead), ...buttons);
}

function show(changes) {
  Object.assign(view, changes);
  const dark = view.dark && !view.printing;
  document.documentElement.classList.toggle("dark", dark);
  document.getElementById("theme").textContent = dark ? "Light" : "Dark";

  const cards = [];
  const row = (...all) => {
    const own = all.filter(Boolean).map(cardOf);
    cards.push(...own);
    return element("div", "row", ...own.map(({ card }) => card));
  };
  const job = data.jobs[view.job];
  const ofJob = job && [tilesOf(job), row(timelinePicture(job), machinePicture(job), memoryPicture(job))];
  const ofGains = row(
    data.gains.length > 0 && gainsPicture(data.gains, data.command),
    data.sweep.length > 0 && sweepPicture(data),
  );
  const ofMethod = (picture) => ({ ...picture, title: [picture.title, data.method].filter(Boolean).join(", for ") });
  const ofSizes = row(
    data.scaling.length > 0 && ofMethod(scalingPicture(data.scaling)),
    data.tradeoffs.points.length > 0 && ofMethod(frontierPicture(data.tradeoffs)),
  );

  const old = [...pictures.querySelectorAll(".chart")];
  pictures.style.minHeight = `${pictures.offsetHeight}px`; // Or the page would scroll away.
  pictures.style.width = view.printing ? PRINT_WIDTH : "";
  if (data.jobs.length > 1) pictures.replaceChildren(ofGains, ofSizes, jobButtons(), ...ofJob);
  else pictures.replaceChildren(ofGains, ...(ofJob ?? []), ofSizes);
  old.forEach((chart) => Plotly.purge(chart));
  const drawn = cards.map(({ draw }) => draw());
  pictures.style.minHeight = "";
  return Promise.all(drawn);
}

const main = document.querySelector("main");
main.insertBefore(pictures, arrangeAnswer(main, data.command));
Object.assign(document.getElementById("theme"), {
  hidden: false,
  onclick: () => show({ dark: !view.dark }),
});
darkWanted.addEventListener("change", () => view.printing || show({ dark: darkWanted.matches }));
addEventListener("beforeprint", () => show({ printing: true }));
addEventListener("afterprint", () => show({ printing: false }));
show({}).then(() => document.body.classList.add("drawn"));
