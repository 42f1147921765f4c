// Numbers as text, and text as elements. Nothing here or elsewhere sets innerHTML.

const GIB = 2 ** 30;

const THREE_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
const ALL_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 12 });

/** As in the terminal: "0.412", "41.2", "41,200". */
const numberText = (value) => (value === 0 ? "0" : THREE_DIGITS.format(value));

/** The unit that suits a time, and its length in seconds. */
function timeUnit(seconds) {
  const units = [["days", 86400, 3], ["h", 3600, 1], ["min", 60, 10], ["s", 1, 1], ["ms", 1e-3, 1]];
  const [name, size] = units.find(([, each, least]) => seconds >= each * least) ?? ["µs", 1e-6];
  return { name, size };
}

function timeText(seconds) {
  const unit = timeUnit(seconds);
  return `${numberText(seconds / unit.size)} ${unit.name}`;
}

const sizeText = (bytes) =>
  bytes < GIB ? `${numberText(bytes / 2 ** 20)} MiB` : `${numberText(bytes / GIB)} GiB`;
const percentText = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);
const timesText = (factor) => `${numberText(factor)}×`;
const counted = (count, noun) => `${ALL_DIGITS.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** "likely A to B", or nothing where both ends read the same. */
function rangeText(range, textOf) {
  const [low, high] = range.map(textOf);
  return low === high ? "" : `likely ${low} to ${high}`;
}

/** Plotly reads a few tags in every label, links among them. This keeps a text as it is. */
const plain = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

/** A label for a chart, without its middle if it is too long. */
function shortLabel(text, most = 32) {
  const letters = [...text];
  if (letters.length > most) letters.splice(Math.floor(most / 3), letters.length - most + 1, "…");
  return plain(letters.join(""));
}

/** A hover label: a title, and those of the lines that are not empty. */
function hoverText(title, ...lines) {
  const rest = lines.filter(Boolean).map((line) => shortLabel(line, 110));
  return [`<b>${shortLabel(title, 110)}</b>`, ...rest].join("<br>");
}

/** Children that are strings become text. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}
