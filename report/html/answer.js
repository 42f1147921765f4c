// The answer in words. It comes as the terminal's text in plain elements, and is put on cards here.

function tidyTable(table) {
  const rows = [...table.rows];
  const hasFigures = (row) => /\d/.test(row.textContent);
  if (rows.length > 1 && rows[0].cells.length > 2 && !hasFigures(rows[0]) && hasFigures(rows[1])) {
    rows[0].className = "head";
  }
  for (const cell of table.querySelectorAll("td")) {
    if (cell.textContent.trim().length < 24) cell.className = "short";
    if (!/^#+$/.test(cell.textContent)) continue;
    const bar = element("div", "bar");
    bar.style.width = `${8 * cell.textContent.length}px`;
    cell.replaceChildren(bar);
  }
}

/** The terminal's `backticks`. */
function markCode(holder) {
  const pieces = holder.textContent.split(/`([^`]+)`/);
  if (pieces.length === 1) return;
  holder.replaceChildren(...pieces.map((piece, at) => (at % 2 ? element("code", "", piece) : piece)));
}

/**
 * Puts all that follows the verdict on cards, a new one at each heading. Returns the card that the
 * pictures go before, if any.
 */
function arrangeAnswer(main, command) {
  const verdict = main.querySelector("h1");
  verdict.classList.toggle("long", verdict.textContent.length > 170);
  document.title = `stepsim: ${verdict.textContent}`;
  main.querySelectorAll("table").forEach(tidyTable);
  main.querySelectorAll("p, li, td").forEach(markCode);

  if (command === "simulate") main.querySelector("table").before(element("h2", "", "Figures"));
  let card = null;
  for (const part of [...main.children].filter((each) => each !== verdict)) {
    const opens = part.tagName === "H2" && card?.lastChild.tagName !== "H2";
    if (!card || opens) card = main.appendChild(element("section"));
    card.append(part);
  }
  // What to change matters more than any picture, so fixes and remedies come first.
  const hasFixes = command === "explain" || (command === "plan" && verdict.matches(".bad"));
  const follows = hasFixes ? /^(Suspects|Notes|Assumed)/ : /./;
  const next = [...main.querySelectorAll("h2")].find((each) => follows.test(each.textContent));
  return next?.parentElement ?? null;
}
