// Text from a model reaches the page only as text nodes.
"use strict";

/**
 * @typedef {"same" | "changed" | "added" | "removed" | "renamed"} State
 * @typedef {[string, string | null, string | null]} Row A name, with its old and its new value.
 * @typedef {{limit: number, counts: number[]}} Histogram
 * @typedef {{name: string, kind: string, state: State, boxes: number[], differences: Row[], attrs: Row[], scope?: string,
 *   breaks?: boolean, cause?: string, reasons?: Row[], histogram?: Histogram, facts?: string[], members?: number[],
 *   unlisted?: number, opens?: boolean}} Entry A node, a weight, or a layer with those as its members.
 * @typedef {{title: string, subtitle: string, state: State, cause: boolean, entry: number}} Box In dataflow order.
 * @typedef {{agrees: boolean, headline: string, lines: string[], points: [string, number, number][],
 *   layers: [string, number, number, number][]}} Run
 * @typedef {{isDiff: boolean, hasScopes: boolean, title: string, headline: string, remarks: string[], entries: Entry[],
 *   listed: number[], boxes: Box[], arrows: [number, number, State][], run?: Run}} Data
 * @typedef {{name: string, parent: Item | null, children: Item[], boxes: number[], isOpen: boolean,
 *   y: number, shape?: Element}} Item A scope, or with no children a box.
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const MARKS = { same: "", changed: "~", added: "+", removed: "−", renamed: "→" };
const CAUSE_MARK = "◆";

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

// The tree of scopes.

/** @param {string} name @param {Item | null} parent @returns {Item} */
function addItem(name, parent) {
  const item = { name, parent, children: [], boxes: [], isOpen: parent === null, y: 0 };
  parent?.children.push(item);
  return item;
}

const root = addItem("", null);
/** @type {Map<string, Item>} */
const scopes = new Map();
const leaves = data.boxes.map((box, index) => {
  const DEEPEST = 16;
  const parts = data.hasScopes ? box.title.split("/") : [box.title];
  const names = parts.splice(0, Math.min(parts.length - 1, DEEPEST));
  let scope = root;
  names.forEach((name, depth) => {
    const path = names.slice(0, depth + 1).join("/");
    scope = scopes.get(path) ?? addItem(name, scope);
    scopes.set(path, scope);
  });
  const leaf = addItem(parts.join("/"), scope);
  for (let item = /** @type {Item | null} */ (leaf); item; item = item.parent) item.boxes.push(index);
  return leaf;
});
// A scope comes after all that it reads.
for (const scope of [root, ...scopes.values()]) scope.children.sort((a, b) => (a.boxes.at(-1) ?? 0) - (b.boxes.at(-1) ?? 0));

/** @param {Item} item @returns {State} */
function stateOf(item) {
  const states = new Set(item.boxes.map((box) => data.boxes[box].state));
  if (states.size === 1) return [...states][0];
  return ["changed", "added", "removed"].some((state) => states.has(/** @type {State} */ (state))) ? "changed" : "same";
}

/**
 * What stands for a box in the drawing: itself, or the outermost scope around it that is closed.
 * @param {number} box
 */
function shownFor(box) {
  let shown = leaves[box];
  for (let item = shown.parent; item; item = item.parent) if (!item.isOpen) shown = item;
  return shown;
}

/**
 * Opens the way to an entry's boxes. A layer that came or went whole, or whose weights moved, stays closed.
 * @param {Entry} entry
 */
function openFor(entry) {
  if (entry.boxes.length === 0) return;
  let around = leaves[entry.boxes[0]];
  const holdsAll = () => new Set([...around.boxes, ...entry.boxes]).size === around.boxes.length;
  while (around.parent && !holdsAll()) around = around.parent;
  around.isOpen ||= Boolean(entry.opens) && stateOf(around) === "changed";
  for (let item = around.parent; item; item = item.parent) item.isOpen = true;
}

// The drawing: one row for each box or closed scope, a frame for each open scope, and at the side the arrows that skip rows.

const view = { x: 0, y: 0, scale: 1 };
const drawing = byId("drawing");
const world = /** @type {SVGGElement} */ (drawing.querySelector("g"));
const BOX = { width: 280, height: 38, gap: 18, letters: 35 };
const FRAME = { margin: 9, heading: 24 };

const shorten = (/** @type {string} */ text) => (text.length > BOX.letters ? `…${text.slice(1 - BOX.letters)}` : text);

/** @param {Element} shape @param {Item} item */
function makeSwitch(shape, item) {
  shape.addEventListener("click", () => {
    item.isOpen = !item.isOpen;
    const before = item.y;
    render();
    look(view.x, view.y + item.y - before);
  });
}

/** @param {Item} item @returns {number} How deep its open scopes nest. */
const depthOf = (item) => (item.isOpen && item.children.length > 0 ? 1 + Math.max(...item.children.map(depthOf)) : 0);

/** @param {Item} item @param {number} top @returns {number} Its bottom. */
function drawItem(item, top) {
  const state = stateOf(item);
  item.y = top;
  if (item.isOpen && item.children.length > 0) {
    const half = BOX.width / 2 + depthOf(item) * FRAME.margin;
    const frame = (item.shape = draw(world, "g", { class: `frame ${state}` }));
    const inside = item.children.reduce((y, child) => drawItem(child, y) + BOX.gap, top + FRAME.heading);
    const bottom = inside - BOX.gap + FRAME.margin;
    draw(frame, "rect", { x: -half, y: top, width: 2 * half, height: bottom - top, rx: 8 });
    makeSwitch(draw(frame, "text", { x: 8 - half, y: top + 16 }, `▾ ${shorten(item.name)}`), item);
    return bottom;
  }
  const isScope = item.children.length > 0;
  const box = data.boxes[item.boxes[0]];
  const isCause = item.boxes.some((each) => data.boxes[each].cause);
  const isGroup = isScope || box.entry < 0;
  const classes = `box ${state} ${isGroup ? "group" : ""} ${isCause ? "cause" : ""}`;
  const shape = (item.shape = draw(world, "g", { class: classes, transform: `translate(0 ${top})` }));
  for (const shift of isGroup ? [5, 2.5, 0] : [0]) {
    draw(shape, "rect", { x: shift - BOX.width / 2, y: shift, width: BOX.width, height: BOX.height, rx: 6 });
  }
  const mark = `${isScope ? "▸ " : ""}${isCause ? CAUSE_MARK : ""}${MARKS[state]}`;
  draw(shape, "text", { y: 16 }, `${mark} ${shorten(item.name)}`.trim());
  const ops = [...new Set(item.boxes.map((each) => data.boxes[each].subtitle))].join(", ");
  draw(shape, "text", { y: 31 }, ops.length <= BOX.letters ? ops : `${item.boxes.length} nodes`);
  if (isScope) makeSwitch(shape, item);
  else if (box.entry >= 0) shape.addEventListener("click", () => select(data.entries[box.entry], false));
  return top + BOX.height;
}

function drawArrows() {
  const rows = [...new Set(data.boxes.map((_, box) => shownFor(box)))].sort((a, b) => a.y - b.y);
  const rowOf = new Map(rows.map((item, row) => [item, row]));
  /** @type {Map<string, [number, number, State]>} */
  const arrows = new Map();
  for (const [from, to, state] of data.arrows) {
    const [start, end] = [from, to].map((box) => rowOf.get(shownFor(box)) ?? 0);
    if (start !== end && (state !== "same" || !arrows.has(`${start} ${end}`))) arrows.set(`${start} ${end}`, [start, end, state]);
  }
  // The shortest keep closest to the boxes. Arrows from one row share a lane.
  const LANES = 40;
  /** @type {number[][]} */
  const lanes = [];
  const length = (/** @type {[number, number, State]} */ [start, end]) => Math.abs(end - start);
  for (const [start, end, state] of [...arrows.values()].sort((a, b) => length(a) - length(b))) {
    let d = `M0 ${rows[start].y + BOX.height}V${rows[end].y}`;
    if (end !== start + 1) {
      const [low, high] = [Math.min(start, end), Math.max(start, end)];
      const isFree = (/** @type {number[]} */ lane) => lane.slice(low, high).every((owner) => owner === start);
      const found = lanes.findIndex(isFree);
      const lane = found >= 0 ? found : lanes.length < LANES ? lanes.push([]) - 1 : LANES - 1;
      for (let row = low; row < high; row++) lanes[lane][row] = start;
      const [edge, x] = [BOX.width / 2 + 5, BOX.width / 2 + depthOf(root) * FRAME.margin + 12 + 10 * lane];
      const [y1, y2, turn] = [rows[start].y + BOX.height * 0.7, rows[end].y + BOX.height * 0.3, end > start ? 8 : -8];
      d = `M${edge} ${y1}H${x - 8}Q${x} ${y1} ${x} ${y1 + turn}V${y2 - turn}Q${x} ${y2} ${x - 8} ${y2}H${edge}`;
    }
    draw(world, "path", { class: `arrow ${state}`, d });
  }
}

function render() {
  world.replaceChildren();
  root.children.reduce((y, child) => drawItem(child, y) + BOX.gap, 0);
  drawArrows();
  for (const box of selected?.boxes ?? []) shownFor(box).shape?.classList.add("selected");
}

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
 * Moves only if the boxes are out of sight or too small to read.
 * @param {number[]} boxes
 */
function reveal(boxes) {
  const READABLE = 0.7;
  const tops = boxes.map((box) => shownFor(box).y);
  const [top, bottom] = [Math.min(...tops), Math.max(...tops) + BOX.height];
  const scale = view.scale < READABLE ? 0.9 : view.scale;
  const reach = drawing.clientHeight / 2 / scale - BOX.height;
  const fits = top > view.y - reach && bottom < view.y + reach && Math.abs(view.x) < BOX.width / 2;
  if (!fits || scale !== view.scale) look(0, Math.min((top + bottom) / 2, top + reach - BOX.height), scale);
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
  return [entry.kind, entry.facts?.join("; ") ?? state, entry.breaks ? "breaks callers" : "", entry.scope].filter(Boolean).join(" · ");
}

/** @param {Element} parent @param {Entry} layer */
function addMembers(parent, { name, members = [], unlisted = 0 }) {
  add(parent, "h3", "Its changes");
  const list = add(parent, "ol", "", "entries");
  for (const member of members) addRow(list, data.entries[member], data.entries[member].name.split(`${name}/`).at(-1));
  if (unlisted > 0) add(parent, "p", `And ${unlisted} more.`);
}

/** @param {Entry} entry */
function showDetails(entry) {
  const panel = byId("details");
  panel.replaceChildren();
  add(panel, "h2", entry.name);
  add(panel, "p", summaryOf(entry));
  if (entry.cause) add(panel, "p", `${CAUSE_MARK} ${entry.cause}`, "reason");
  if (entry.members?.length) addMembers(panel, entry);
  addTable(panel, "Explained by", entry.reasons ?? []);
  addTable(panel, "Differences", entry.differences);
  if (entry.histogram) addHistogram(panel, entry.histogram);
  addTable(panel, "Attributes", entry.attrs, data.isDiff && entry.state !== "added" && entry.state !== "removed");
}

// The list.

/** @param {Element} list @param {Entry} entry */
function addRow(list, entry, name = entry.name) {
  const row = add(list, "li", "", `${entry.state} ${entry.cause ? "cause" : ""}`);
  add(row, "b", entry.cause ? CAUSE_MARK : MARKS[entry.state]);
  add(row, "span", name);
  add(row, "small", summaryOf(entry));
  row.addEventListener("click", () => select(entry));
  return row;
}

const search = /** @type {HTMLInputElement} */ (byId("search"));
const items = data.listed.map((index) => {
  const entry = data.entries[index];
  const members = entry.members?.map((member) => data.entries[member].name) ?? [];
  const text = [entry.name, entry.state, summaryOf(entry), ...entry.differences.flat(), ...members].join(" ").toLowerCase();
  return { entry, row: addRow(byId("list"), entry), text };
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
  if (moves) openFor(entry);
  render();
  items.find((item) => item.entry === entry)?.row.scrollIntoView({ block: "nearest" });
  if (moves && entry.boxes.length > 0) reveal(entry.boxes);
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

/**
 * @typedef {{ticks: [number, string][], caption: string, tell: (i: number) => string}} Scale
 * @param {Run["points"]} points Each has a name, its whole error and its own, as shares of the signal.
 * @param {Scale} scale
 */
function drawPlot(points, { ticks, caption, tell }) {
  const plot = byId("plot");
  plot.replaceChildren();
  byId("caption").textContent = caption;
  const LEFT = 44;
  const pitch = (plot.clientWidth - LEFT) / points.length;
  const [least, most] = [ticks[0][0], ticks[ticks.length - 1][0]];
  const xOf = (/** @type {number} */ i) => LEFT + (i + 0.5) * pitch;
  const yOf = (/** @type {number} */ error) =>
    102 - 88 * Math.min(Math.max((Math.log10(error) - least) / (most - least), 0), 1.125);
  for (const [power, label] of ticks) {
    draw(plot, "line", { x1: LEFT, x2: "100%", y1: yOf(10 ** power), y2: yOf(10 ** power) });
    draw(plot, "text", { y: yOf(10 ** power) + 4 }, label);
  }
  const bars = points.map(([, , own], i) => `M${xOf(i)} ${yOf(0)}V${yOf(own)}`);
  draw(plot, "path", { class: "own", d: bars.join(""), "stroke-width": Math.min(Math.max(pitch - 1, 1.5), 8) });
  draw(plot, "polyline", { class: "total", points: points.map(([, total], i) => `${xOf(i)},${yOf(total)}`).join(" ") });
  plot.onpointermove = (event) => {
    const i = Math.floor((event.clientX - plot.getBoundingClientRect().left - LEFT) / pitch);
    if (points[i]) byId("pointed").textContent = `${points[i][0]}: ${tell(i)}`;
  };
}

/** @param {Run} run */
function drawErrors({ points, layers }) {
  if (layers.length === 0) {
    return drawPlot(points, {
      ticks: [[-8, "0"], [-6, "1e-6"], [-4, "1e-4"], [-2, "1e-2"], [0, "1"]],
      caption: "Error along the network, over each tensor's largest value:",
      tell: (i) => `${points[i][1].toPrecision(2)} in all, ${points[i][2].toPrecision(2)} added`,
    });
  }
  const ticks = [80, 60, 40, 20, 0].map((snr) => /** @type {[number, string]} */ ([-snr / 20, `${snr} dB`]));
  drawPlot(layers.map(([name, total, own]) => [name, 10 ** (-total / 20), 10 ** (-own / 20)]), {
    ticks,
    caption: "Noise along the network, as each tensor's SNR:",
    tell: (i) =>
      `${layers[i][1].toFixed(1)} dB in all, ${layers[i][2].toFixed(1)} dB of its own, ${(100 * layers[i][3]).toFixed(1)}% clipped`,
  });
}

// The rest of the page.

document.title = `graphdiff: ${data.title}`;
byId("title").textContent = data.title;
byId("headline").textContent = data.headline;
for (const remark of data.remarks) add(byId("remarks"), "li", remark);
for (const [state, mark] of data.isDiff ? Object.entries(MARKS) : []) {
  if (mark) add(byId("legend"), "span", `${mark} ${state}`, state);
}
byId("tools").hidden = byId("legend").hidden = data.boxes.length === 0;
if (data.run) {
  const { agrees, headline, lines, points } = data.run;
  Object.assign(byId("verdict"), { hidden: false, className: agrees ? "added" : "removed" });
  add(byId("verdict"), "h2", headline);
  for (const line of lines) add(byId("verdict"), "p", line);
  if (!agrees) add(byId("legend"), "span", `${CAUSE_MARK} adds error`, "cause");
  byId("errors").hidden = points.length === 0;
  if (points.length > 0) new ResizeObserver(() => data.run && drawErrors(data.run)).observe(byId("errors"));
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

// At first a small graph is all open. Of a large one, so is what holds most of it, and the way to the first few changes.
const SMALL = 30;
for (const scope of scopes.values()) scope.isOpen = data.boxes.length <= SMALL || 2 * scope.boxes.length > data.boxes.length;
for (const { entry } of data.isDiff ? items.slice(0, 8) : []) openFor(entry);
render();
if (data.boxes.length > 0) fit();
const first = items.find(({ entry }) => entry.boxes.length > 0) ?? items[0];
first ? select(first.entry, data.isDiff) : updateCount();
