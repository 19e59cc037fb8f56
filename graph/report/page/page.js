// Text from a model reaches the page only as text nodes.
"use strict";

/**
 * @typedef {"same" | "changed" | "added" | "removed" | "renamed"} State
 * @typedef {[string, string | null, string | null]} Row A name, with its old and its new value.
 * @typedef {{limit: number, counts: number[]}} Histogram
 * @typedef {{name: string, kind: string, state: State, box: number, differences: Row[], attrs: Row[],
 *   listed?: boolean, scope?: string, breaks?: boolean, cause?: string, reasons?: Row[], histogram?: Histogram}} Entry
 * @typedef {{title: string, subtitle: string, state: State, cause: boolean, entry: number,
 *   pos: string, width: string, height: string}} Box Its place and its size are as Graphviz gives them.
 * @typedef {{agrees: boolean, headline: string, lines: string[], points: [string, number, number][]}} Run
 * @typedef {{isDiff: boolean, title: string, headline: string, remarks: string[], entries: Entry[],
 *   boxes: Box[], arrows: {state: State, pos: string}[], undrawn?: string, run?: Run}} Data
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const MARKS = { same: "", changed: "~", added: "+", removed: "−", renamed: "→" };
const CAUSE_MARK = "◆";
const POINTS_PER_INCH = 72;

/** @param {Element} parent @param {string} tag */
function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  // A long name may wrap after each slash.
  element.append(...text.split(/(?<=\/)/).flatMap((part) => [document.createElement("wbr"), part]).slice(1));
  element.className = className;
  return element;
}

/** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
function draw(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

// The drawing.

/**
 * Graphviz's y goes up.
 * @param {string} text
 */
function pointOf(text) {
  const [x, y] = text.split(",").slice(-2).map(Number);
  return { x, y: -y };
}

const view = { x: 0, y: 0, scale: 1 };
const drawing = byId("drawing");
const world = /** @type {SVGGElement} */ (drawing.querySelector("g"));

for (const arrow of data.arrows) {
  const [tip, start, ...curve] = arrow.pos.split(" ").map(pointOf).map(({ x, y }) => `${x} ${y}`);
  draw(world, "path", { class: `arrow ${arrow.state}`, d: `M${start}C${curve.join(" ")}L${tip}` });
}

const shapes = data.boxes.map((box) => {
  const { x, y } = pointOf(box.pos);
  const width = Number(box.width) * POINTS_PER_INCH;
  const height = Number(box.height) * POINTS_PER_INCH;
  const classes = `box ${box.state} ${box.entry < 0 ? "group" : ""} ${box.cause ? "cause" : ""}`;
  const shape = draw(world, "g", { class: classes, transform: `translate(${x} ${y})` });
  for (const shift of box.entry < 0 ? [5, 2.5, 0] : [0]) {
    draw(shape, "rect", { x: shift - width / 2, y: shift - height / 2, width, height, rx: 6 });
  }
  draw(shape, "text", { y: -3 }, `${box.cause ? CAUSE_MARK : ""}${MARKS[box.state]} ${box.title}`.trim());
  draw(shape, "text", { y: 13 }, box.subtitle);
  if (box.entry >= 0) shape.addEventListener("click", () => select(data.entries[box.entry], false));
  return shape;
});

/**
 * Puts the point (x, y) of the drawing in the middle.
 * @param {number} x @param {number} y
 */
function look(x, y, scale = view.scale) {
  Object.assign(view, { x, y, scale: Math.min(Math.max(scale, 0.02), 4) });
  const middle = `${drawing.clientWidth / 2} ${drawing.clientHeight / 2}`;
  world.setAttribute("transform", `translate(${middle}) scale(${view.scale}) translate(${-x} ${-y})`);
}

function fit() {
  const { x, y, width, height } = world.getBBox();
  const scale = Math.min((drawing.clientWidth - 30) / width, (drawing.clientHeight - 60) / height, 1.2);
  look(x + width / 2, y + height / 2 + 8 / scale, scale);
}

/**
 * Moves only if the box is out of sight or too small to read.
 * @param {number} box
 */
function reveal(box) {
  const READABLE = 0.7;
  const outer = drawing.getBoundingClientRect();
  const inner = shapes[box].getBoundingClientRect();
  const fits = inner.left > outer.left && inner.right < outer.right && inner.top > outer.top && inner.bottom < outer.bottom;
  const { x, y } = pointOf(data.boxes[box].pos);
  if (!fits || view.scale < READABLE) look(x, y, view.scale < READABLE ? 0.9 : view.scale);
}

drawing.addEventListener("pointermove", (event) => {
  if (event.buttons === 1) look(view.x - event.movementX / view.scale, view.y - event.movementY / view.scale);
});
drawing.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top, width, height } = drawing.getBoundingClientRect();
  const before = view.scale;
  look(view.x, view.y, before * Math.exp(-event.deltaY / 500));
  // What is under the pointer stays there.
  const shift = 1 / before - 1 / view.scale;
  look(view.x + (event.clientX - left - width / 2) * shift, view.y + (event.clientY - top - height / 2) * shift);
}, { passive: false });

// The details of one entry.

/** @param {Element} parent @param {string} heading @param {Row[]} rows */
function addTable(parent, heading, rows, hasBothSides = true) {
  if (rows.length === 0) return;
  add(parent, "h3", heading);
  const table = add(parent, "table");
  for (const [name, before, after] of rows) {
    const row = add(table, "tr");
    add(row, "th", name);
    const cell = add(row, "td", before === after || !hasBothSides ? after ?? before ?? "" : "");
    if (before === after || !hasBothSides) continue;
    if (before !== null) add(cell, "del", before);
    if (after !== null) add(cell, "ins", after);
  }
}

/** @param {Element} parent @param {Histogram} histogram */
function addHistogram(parent, { limit, counts }) {
  add(parent, "h3", "New − old, where they differ");
  const chart = draw(parent, "svg", { class: "histogram", viewBox: "0 0 328 106" });
  const most = Math.max(...counts);
  counts.forEach((count, bin) => {
    const height = count === 0 ? 0 : Math.max(2, (count / most) * 86);
    draw(draw(chart, "rect", { x: bin * 8, y: 90 - height, width: 7, height }), "title", {}, count.toLocaleString());
  });
  draw(chart, "line", { x2: 328, y1: 90, y2: 90 });
  draw(chart, "text", { y: 104 }, (-limit).toPrecision(3));
  draw(chart, "text", { x: 164, y: 104, "text-anchor": "middle" }, "0");
  draw(chart, "text", { x: 328, y: 104, "text-anchor": "end" }, limit.toPrecision(3));
}

/** @param {Entry} entry */
function summaryOf(entry) {
  const state = entry.state === "same" ? "" : entry.state;
  return [entry.kind, state, entry.breaks ? "breaks callers" : "", entry.scope].filter(Boolean).join(" · ");
}

/** @param {Entry} entry */
function showDetails(entry) {
  const panel = byId("details");
  panel.replaceChildren();
  add(panel, "h2", entry.name);
  add(panel, "p", summaryOf(entry));
  if (entry.cause) add(panel, "p", `${CAUSE_MARK} ${entry.cause}`, "reason");
  addTable(panel, "Explained by", entry.reasons ?? []);
  addTable(panel, "Differences", entry.differences);
  if (entry.histogram) addHistogram(panel, entry.histogram);
  addTable(panel, "Attributes", entry.attrs, data.isDiff && entry.state !== "added" && entry.state !== "removed");
}

// The list.

const search = /** @type {HTMLInputElement} */ (byId("search"));
const items = data.entries.filter((entry) => entry.listed).map((entry) => {
  const row = add(byId("list"), "li", "", `${entry.state} ${entry.cause ? "cause" : ""}`);
  add(row, "b", entry.cause ? CAUSE_MARK : MARKS[entry.state]);
  add(row, "span", entry.name);
  add(row, "small", summaryOf(entry));
  row.addEventListener("click", () => select(entry));
  return { entry, row, text: [entry.name, summaryOf(entry), ...entry.differences.flat()].join(" ").toLowerCase() };
});

/** @type {Entry | undefined} */
let selected;

function updateCount() {
  const visible = items.filter(({ row }) => !row.hidden);
  const position = visible.findIndex(({ entry }) => entry === selected);
  byId("count").textContent = position < 0 ? `${visible.length} listed` : `${position + 1} of ${visible.length}`;
}

/** @param {Entry} entry */
function select(entry, moves = true) {
  selected = entry;
  for (const item of items) item.row.classList.toggle("selected", item.entry === entry);
  shapes.forEach((shape, box) => shape.classList.toggle("selected", box === entry.box));
  items.find((item) => item.entry === entry)?.row.scrollIntoView({ block: "nearest" });
  if (moves && shapes[entry.box]) reveal(entry.box);
  showDetails(entry);
  updateCount();
}

/** @param {1 | -1} direction */
function step(direction) {
  const visible = items.filter(({ row }) => !row.hidden).map(({ entry }) => entry);
  const position = selected ? visible.indexOf(selected) : -1;
  const next = position < 0 ? (direction > 0 ? 0 : -1) : (position + direction) % visible.length;
  if (visible.length > 0) select(visible[(next + visible.length) % visible.length]);
}

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(" ");
  for (const { row, text } of items) row.hidden = !words.every((word) => text.includes(word));
  updateCount();
});

// The error along the network, on a logarithmic scale.

/** @param {Run["points"]} points */
function drawPlot(points) {
  const plot = byId("plot");
  plot.replaceChildren();
  const LEFT = 44;
  const pitch = (plot.clientWidth - LEFT) / points.length;
  const xOf = (/** @type {number} */ i) => LEFT + (i + 0.5) * pitch;
  const yOf = (/** @type {number} */ error) => 102 - Math.min(Math.max(Math.log10(error) + 8, 0), 9) * 11;
  for (const power of [-8, -6, -4, -2, 0]) {
    draw(plot, "line", { x1: LEFT, x2: "100%", y1: yOf(10 ** power), y2: yOf(10 ** power) });
    draw(plot, "text", { y: yOf(10 ** power) + 4 }, power === -8 ? "0" : power === 0 ? "1" : `1e${power}`);
  }
  const bars = points.map(([, , own], i) => `M${xOf(i)} ${yOf(0)}V${yOf(own)}`);
  draw(plot, "path", { class: "own", d: bars.join(""), "stroke-width": Math.min(Math.max(pitch - 1, 1.5), 8) });
  draw(plot, "polyline", { class: "total", points: points.map(([, total], i) => `${xOf(i)},${yOf(total)}`).join(" ") });
  plot.onpointermove = (event) => {
    const point = points[Math.floor((event.clientX - plot.getBoundingClientRect().left - LEFT) / pitch)];
    if (point) byId("pointed").textContent = `${point[0]}: ${point[1].toPrecision(2)} in all, ${point[2].toPrecision(2)} added`;
  };
}

// The rest of the page.

document.title = `graphdiff: ${data.title}`;
byId("title").textContent = data.title;
byId("headline").textContent = data.headline;
for (const remark of data.remarks) add(byId("remarks"), "li", remark);
for (const [state, mark] of data.isDiff ? Object.entries(MARKS) : []) {
  if (mark) add(byId("legend"), "span", `${mark} ${state}`, state);
}
if (data.undrawn) Object.assign(byId("undrawn"), { hidden: false, textContent: data.undrawn });
byId("tools").hidden = byId("legend").hidden = Boolean(data.undrawn);
if (data.run) {
  const { agrees, headline, lines, points } = data.run;
  Object.assign(byId("verdict"), { hidden: false, className: agrees ? "added" : "removed" });
  add(byId("verdict"), "h2", headline);
  for (const line of lines) add(byId("verdict"), "p", line);
  if (!agrees) add(byId("legend"), "span", `${CAUSE_MARK} adds error`, "cause");
  byId("errors").hidden = points.length === 0;
  if (points.length > 0) new ResizeObserver(() => drawPlot(points)).observe(byId("errors"));
}

const theme = document.documentElement.classList;
theme.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);

const zoom = (/** @type {number} */ factor) => () => look(view.x, view.y, view.scale * factor);
/** @type {[string, string[], () => void][]} A button, its keys, and what they do. */
const ACTIONS = [
  ["next", ["n", "j"], () => step(1)],
  ["previous", ["p", "k"], () => step(-1)],
  ["in", ["+", "="], zoom(1.3)],
  ["out", ["-"], zoom(1 / 1.3)],
  ["fit", ["f"], fit],
  ["theme", [], () => theme.toggle("dark")],
  ["search", ["/"], () => search.focus()],
];
for (const [id, , action] of ACTIONS) byId(id).addEventListener("click", action);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (event.key === "Enter") step(1);
    if (event.key === "Enter" || event.key === "Escape") search.blur();
    return;
  }
  const action = ACTIONS.find(([, keys]) => keys.includes(event.key));
  if (action) event.preventDefault();
  action?.[2]();
});
addEventListener("resize", () => look(view.x, view.y));

if (shapes.length > 0) fit();
const first = items.find(({ entry }) => entry.box >= 0) ?? items[0];
first ? select(first.entry) : updateCount();
