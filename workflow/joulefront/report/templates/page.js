// The page reads whole without this script. Text from a study is only ever set as text.
"use strict";

const MOST_UNFOLDED = { table: 18, block: 6 }; // rows, by how the table is displayed
const REACH = 24; // pixels from the pointer to the nearest point
const ONE_SPOT = 3; // pixels between points that the eye takes for one
const MOST_AT_ONCE = 3;

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function makeSortable(table) {
  const [body] = table.tBodies;
  const rows = [...body.rows];
  const headings = all("th", table);
  table.classList.add("sortable");
  headings.forEach((heading, column) => {
    heading.replaceChildren(make("button", { textContent: heading.textContent }));
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      const rank = (row) => sign * (row.cells[column].dataset.rank ?? sign * rows.length);
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...[...rows].sort((a, b) => rank(a) - rank(b)));
    };
  });
}

function fold(table, count) {
  const button = make("button", { className: "unfold", textContent: `Show all ${count} rows` });
  button.onclick = () => {
    table.classList.remove("folded");
    button.remove();
  };
  table.classList.add("folded");
  table.after(button);
}

function addCopyButton(box) {
  const button = make("button", { textContent: "Copy" });
  button.onclick = () => {
    // The clipboard's newer interface is missing from pages served over plain HTTP.
    getSelection().selectAllChildren(box.querySelector("code"));
    if (document.execCommand("copy")) button.textContent = "Copied";
  };
  button.onblur = () => (button.textContent = "Copy");
  box.prepend(button);
}

const tip = make("div", { id: "tip", hidden: true });
tip.setAttribute("role", "tooltip");
document.body.append(tip);

function centre(spot) {
  const box = spot.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

function showTip(spots) {
  for (const spot of all(".spot.shown")) spot.classList.remove("shown");
  tip.hidden = !spots.length;
  if (tip.hidden) return;
  spots[0].classList.add("shown");
  tip.replaceChildren(
    ...spots.slice(0, MOST_AT_ONCE).map((spot) => {
      const [title, ...lines] = spot.getAttribute("aria-label").split("\n");
      const entry = make("p", { textContent: lines.join("\n") });
      entry.prepend(make("b", { textContent: title }));
      return entry;
    }),
  );
  if (spots.length > MOST_AT_ONCE) tip.append(`and ${spots.length - MOST_AT_ONCE} more here`);
  const [x, y] = centre(spots[0]);
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 4;
  const above = y - tip.offsetHeight - 16;
  tip.style.left = `${scrollX + Math.max(4, Math.min(x - tip.offsetWidth / 2, rightmost))}px`;
  tip.style.top = `${scrollY + (above > 0 ? above : y + 16)}px`;
}

function spotsAt({ target, clientX, clientY }) {
  const drawing = target.closest?.(".drawing");
  const byDistance = (drawing ? all(".spot", drawing) : [])
    .map((spot) => ({ spot, at: centre(spot) }))
    .map((each) => ({ ...each, away: Math.hypot(each.at[0] - clientX, each.at[1] - clientY) }))
    .filter(({ away }) => away <= REACH)
    .sort((a, b) => a.away - b.away);
  const isWithNearest = ({ at: [x, y] }, _, [{ at }]) => Math.hypot(x - at[0], y - at[1]) < ONE_SPOT;
  return byDistance.filter(isWithNearest).map(({ spot }) => spot);
}

// A figure is one stop for the Tab key, and the arrow keys go from point to point.
function makeFocusable(spots) {
  const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
  spots.forEach((spot, index) => {
    spot.setAttribute("role", "img");
    spot.setAttribute("aria-label", spot.textContent);
    spot.replaceChildren(); // or the browser would show its own tip as well
    spot.tabIndex = index ? -1 : 0;
    spot.onfocus = () => showTip([spot]);
    spot.onblur = () => showTip([]);
    spot.onkeydown = (event) => {
      if (!(event.key in steps)) return;
      event.preventDefault();
      spots.at((index + steps[event.key]) % spots.length).focus();
    };
  });
}

function markCurrentSection() {
  const links = all("nav a");
  const isReached = ({ hash }) =>
    document.getElementById(hash.slice(1)).getBoundingClientRect().top < innerHeight / 4;
  const current = links.filter(isReached).pop();
  for (const link of links) link.classList.toggle("current", link === current);
}

for (const table of all(".table table")) {
  const count = table.tBodies[0].rows.length;
  if (count > 1) makeSortable(table);
  if (count > MOST_UNFOLDED[getComputedStyle(table).display]) fold(table, count);
}
all(".code").forEach(addCopyButton);
for (const drawing of all(".drawing")) makeFocusable(all(".spot", drawing));
addEventListener("mousemove", (event) => showTip(spotsAt(event)));
addEventListener("click", (event) => showTip(spotsAt(event)));
addEventListener("keydown", (event) => event.key === "Escape" && showTip([]));
addEventListener("resize", () => showTip([]));
addEventListener("scroll", markCurrentSection);
addEventListener("beforeprint", () => all("details").forEach((each) => (each.open = true)));
markCurrentSection();
