// The map. All the nodes of one state are a single path, so its cost hardly grows with the fleet.
/** @import {Layout} from "./map_layout.js" */
/** @import {Cell} from "./types.js" */
import { byId, html, show, svg } from "./dom.js";
import { layOut } from "./map_layout.js";
import { badge, nodeUrl, SHAPES } from "./parts.js";

const LABEL_CHARACTER_WIDTH = 6.7;
const MOST_LABEL_CHARACTERS = 16;

const map = byId("map");
const tip = byId("tip");
const picture = svg("g");
const ring = svg("rect", { class: "ring", rx: 3, visibility: "hidden" });
const link = svg("a", { tabindex: -1 }, ring); // A real one, so that it can open in a new tab.
const canvas = svg("svg", { width: "100%", "aria-hidden": true }, picture, link);
map.append(canvas);

/** @type {Cell[]} */
let cells = [];
/** @type {Layout} */
let layout = { pitch: 0, height: 0, rows: [] };
let left = 0;
let drawnWidth = 0;
/** @type {string | undefined} The node under the pointer or the keyboard's cursor. */
let pointed;

/** @param {string} name */
function shortened(name) {
  return name.length > MOST_LABEL_CHARACTERS ? `…${name.slice(1 - MOST_LABEL_CHARACTERS)}` : name;
}

function paint() {
  drawnWidth = map.clientWidth;
  if (drawnWidth === 0) return;
  const names = cells.map((cell) => cell.name);
  const longest = names.reduce((most, name) => Math.max(most, name.length), 0);
  left = Math.ceil(Math.min(longest, MOST_LABEL_CHARACTERS) * LABEL_CHARACTER_WIDTH) + 8;
  layout = layOut(names, Math.max(drawnWidth - left, 10));
  const { pitch, rows } = layout;
  const size = Math.round(pitch * 0.8);
  /** @type {Map<string, string>} */
  const paths = new Map();
  for (const { first, count, y } of rows) {
    cells.slice(first, first + count).forEach(({ state, faded }, column) => {
      const grow = state === "healthy" || state === "away" ? 0 : 1;
      const shape = SHAPES[state](
        Math.round(left + column * pitch) - grow,
        Math.round(y) + 1 - grow,
        size + 2 * grow,
      );
      const kind = faded ? `${state} faded` : state;
      paths.set(kind, (paths.get(kind) ?? "") + shape);
    });
  }
  canvas.setAttribute("height", String(Math.ceil(layout.height) + 2));
  show(picture, [
    ...rows
      .filter((row) => row.labelled)
      .map(({ first, y }) => svg("text", { y: y + size / 2 + 5 }, shortened(names[first] ?? ""))),
    ...[...paths].map(([kind, d]) => svg("path", { class: kind, d })),
  ]);
  point(pointedIndex());
}

const pointedIndex = () => cells.findIndex((cell) => cell.name === pointed);

/** @param {number} index */
const rowIndexOf = (index) => layout.rows.findLastIndex((row) => row.first <= index);

/** @param {number} index Of a node, or -1 for none. */
function point(index) {
  const cell = cells[index];
  const row = layout.rows[rowIndexOf(index)];
  pointed = cell?.name;
  ring.setAttribute("visibility", cell ? "visible" : "hidden");
  if (!cell || !row) return show(tip, []);
  const x = Math.round(left + (index - row.first) * layout.pitch);
  const size = Math.round(layout.pitch * 0.8) + 4;
  for (const [name, value] of Object.entries({
    x: x - 2,
    y: Math.round(row.y) - 1,
    width: size,
    height: size,
  })) {
    ring.setAttribute(name, String(value));
  }
  link.setAttribute("href", nodeUrl(cell.name));
  show(tip, [
    html("b", { class: "name" }, cell.name),
    " ",
    badge(cell.state),
    cell.note && html("div", {}, cell.note),
  ]);
  tip.style.left = `${map.offsetLeft + Math.max(0, Math.min(x, drawnWidth - tip.offsetWidth))}px`;
  tip.style.top = `${map.offsetTop + row.y + size + 6}px`;
}

/** @param {MouseEvent} event */
function indexAt(event) {
  const box = canvas.getBoundingClientRect();
  const y = event.clientY - box.top;
  const column = Math.floor((event.clientX - box.left - left + 1) / layout.pitch);
  const row = layout.rows.find((one) => y >= one.y && y < one.y + layout.pitch);
  return row && column >= 0 && column < row.count ? row.first + column : -1;
}

/**
 * The next node that wants attention, going round at the end.
 * @param {number} from
 * @param {1 | -1} step
 */
function nextProblem(from, step) {
  const problems = cells.flatMap(({ state, faded }, i) =>
    faded || state === "healthy" || state === "away" ? [] : [i],
  );
  return step > 0
    ? (problems.find((i) => i > from) ?? problems[0])
    : (problems.findLast((i) => i < from) ?? problems.at(-1));
}

/**
 * @param {number} from
 * @param {1 | -1} step
 */
function inNextRow(from, step) {
  const [here, there] = [layout.rows[rowIndexOf(from)], layout.rows[rowIndexOf(from) + step]];
  return here && there ? there.first + Math.min(from - here.first, there.count - 1) : from;
}

/** @type {Record<string, (from: number) => number | undefined>} */
const MOVES = {
  arrowleft: (from) => from - 1,
  arrowright: (from) => from + 1,
  arrowup: (from) => inNextRow(from, -1),
  arrowdown: (from) => inNextRow(from, 1),
  home: () => 0,
  end: () => cells.length - 1,
  n: (from) => nextProblem(from, 1),
  p: (from) => nextProblem(from, -1),
};

map.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && pointed) location.assign(nodeUrl(pointed));
  if (event.key === "Escape") point(-1);
  const move = MOVES[event.key.toLowerCase()];
  if (!move) return;
  event.preventDefault();
  const from = pointedIndex();
  point(Math.max(0, Math.min(move(from) ?? from, cells.length - 1)));
  tip.scrollIntoView({ block: "nearest" });
  ring.scrollIntoView({ block: "nearest" });
});
map.addEventListener("focus", () => pointed ?? point(0));
map.addEventListener("blur", () => point(-1));
map.addEventListener("pointermove", (event) => point(indexAt(event)));
map.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(-1));
map.addEventListener("click", (event) => {
  const cell = cells[indexAt(event)];
  if (cell && event.target !== ring) location.assign(nodeUrl(cell.name)); // As after a touch.
});
new ResizeObserver(() => map.clientWidth !== drawnWidth && requestAnimationFrame(paint)).observe(
  map,
);

/** @param {Cell[]} nodes */
export function drawMap(nodes) {
  cells = nodes;
  paint();
  map.dataset.nodes = String(nodes.length);
}
