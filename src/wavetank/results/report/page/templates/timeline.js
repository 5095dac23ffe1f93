// Draws the timeline. The work for a frame grows with its pixels, and not with the spans.

const AXIS = 22, ROW = 19, GAP = 7, LEAST_NS = 20;
const KINDS = { copy: "copy", range: "roctx", hip: "HIP", hsa: "HSA", driver: "driver" };

const section = document.getElementById("timeline");
const canvas = section.querySelector("canvas"), context = canvas.getContext("2d");
const tooltip = document.getElementById("tooltip");
const data = JSON.parse(document.getElementById("timeline-data").textContent);
const names = data.names.map(([text, kind, page]) => ({ text, kind, page }));
const spans = await unpack(data.spans, data.rows.at(-1).end);
const rows = layOut(data.rows);
const whole = Math.max(LEAST_NS, ...rows.map((row) => spans.reach[row.end - 1]));
const view = { start: 0, length: whole, left: 0, width: 1 };
let hovered = -1, drag = null, isDue = false;

// The columns are those of timeline.py.
async function unpack(text, count) {
  const packed = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  let offset = 0;
  const column = (Type) => {
    const values = new Type(buffer, offset, count);
    offset += values.byteLength;
    return values;
  };
  const [begin, length, call, number, name] =
    [Float64Array, Float64Array, Int32Array, Int32Array, Uint32Array].map(column);
  for (const steps of [begin, call, number]) for (let at = 1; at < count; at++) steps[at] += steps[at - 1];
  return { begin, length, call, number, name, reach: new Float64Array(count) };
}

// A span's reach is the latest end in its row so far, which a search can rely on to grow.
function layOut(described) {
  let top = AXIS - GAP, first = 0, before = null;
  return described.map(({ title, end }) => {
    const row = { title: title === before ? "" : title, first, end, top: top + (title === before ? 0 : GAP) };
    for (let at = first, reach = 0; at < end; at++)
      spans.reach[at] = reach = Math.max(reach, spans.begin[at] + spans.length[at]);
    [top, first, before] = [row.top + ROW, end, title];
    return row;
  });
}

function firstReaching(row, time, low = row.first) {
  for (let high = row.end; low < high; ) {
    const middle = (low + high) >> 1;
    if (spans.reach[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

const xOf = (time) => view.left + ((time - view.start) / view.length) * view.width;
const timeAt = (x) => view.start + ((x - view.left) / view.width) * view.length;
const styleOf = (element, name) => getComputedStyle(element).getPropertyValue(name);

function duration(ns, step = ns / 100) {
  const [size, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "\u00b5s"];
  const digits = ns ? Math.max(0, Math.min(Math.ceil(Math.log10(size / step)), Math.log10(size))) : 0;
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

function addLegend() {
  const probe = section.appendChild(document.createElement("i")), colours = new Map();
  for (const name of names) {
    probe.className = name.kind === "kernel" ? `kernel kernel-${name.page}` : name.kind;
    if (!colours.has(probe.className)) colours.set(probe.className, styleOf(probe, "--colour"));
    name.colour = colours.get(probe.className);
  }
  probe.remove();
  for (const kind of Object.keys(KINDS).filter((it) => colours.has(it))) {
    const item = document.getElementById("timeline-legend").appendChild(document.createElement("li"));
    item.append(Object.assign(document.createElement("i"), { className: `swatch ${kind}` }), KINDS[kind]);
  }
}

function draw() {
  isDue = false;
  const width = canvas.clientWidth, height = rows.at(-1).top + ROW + 2;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `${width < 600 ? 10 : 12}px ${styleOf(section, "font-family")}`;
  context.textBaseline = "middle";
  view.left = Math.max(...rows.map((row) => context.measureText(row.title).width)) + 10;
  view.width = width - view.left - 2;
  drawFrame(height);
  rows.forEach(drawRow);
  if (hovered >= 0) drawOrigin(hovered);
}

function drawFrame(height) {
  const [faint, rule] = ["--faint", "--rule"].map((name) => styleOf(section, name));
  const rough = (view.length * 90) / view.width, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((it) => it * power >= rough);
  for (let time = Math.ceil(view.start / step) * step; time <= view.start + view.length; time += step) {
    const x = Math.round(xOf(time)), label = duration(time, step);
    context.fillStyle = rule;
    context.fillRect(x, 2, 1, height);
    context.fillStyle = faint;
    if (x + 4 + context.measureText(label).width < canvas.clientWidth) context.fillText(label, x + 4, 9);
  }
  for (const row of rows.filter((it) => it.title)) {
    context.fillStyle = rule;
    context.fillRect(0, row.top - 4, view.left + view.width, 1);
    context.fillStyle = faint;
    context.fillText(row.title, 0, row.top + ROW / 2);
  }
}

function edgesOf(at) {
  const left = Math.max(xOf(spans.begin[at]), view.left);
  const right = Math.min(xOf(spans.begin[at] + spans.length[at]), view.left + view.width);
  return [left, Math.max(right, left + 1)];
}

function drawRow(row) {
  const end = view.start + view.length;
  for (let at = firstReaching(row, view.start); at < row.end && spans.begin[at] <= end; ) {
    const [left, right] = edgesOf(at), name = names[spans.name[at]], room = right - left;
    context.fillStyle = name.colour;
    context.fillRect(left, row.top, room > 3 ? room - 0.5 : room, ROW - 2);
    if (room > 30) {
      context.fillStyle = "#fff";
      context.fillText(fitted(name.text, room - 8), left + 4, row.top + ROW / 2 - 0.5);
    }
    at = firstReaching(row, timeAt(right), at + 1);
  }
}

function fitted(text, room) {
  const letters = Math.floor((text.length * room) / context.measureText(text).width);
  return letters >= text.length ? text : `${text.slice(0, Math.max(letters - 2, 1))}\u2026`;
}

// Outlines a span, and joins a call to the first work that it submitted.
function drawOrigin(at) {
  const boxes = rows.flatMap((row) => {
    const found = spans.call[at] ? spans.call.subarray(row.first, row.end).indexOf(spans.call[at]) : -1;
    const own = row.first <= at && at < row.end ? at : found < 0 ? -1 : row.first + found;
    return own < 0 ? [] : [[...edgesOf(own), row.top]];
  });
  context.strokeStyle = styleOf(section, "--ink");
  context.beginPath();
  for (const [left, , top] of boxes) context.lineTo(left, top + ROW / 2);
  for (const [left, right, top] of boxes) context.rect(left, top, right - left, ROW - 2);
  context.stroke();
}

function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

function move(start, length) {
  view.length = Math.min(Math.max(length, LEAST_NS), whole);
  view.start = Math.min(Math.max(start, 0), whole - view.length);
  redraw();
}

function zoom(factor, about = view.start + view.length / 2) {
  const length = Math.min(Math.max(view.length * factor, LEAST_NS), whole);
  move(about - ((about - view.start) * length) / view.length, length);
}

// The span under the pointer, or else the first that is near it, and how many are that near.
function spanAt({ offsetX, offsetY }) {
  const row = rows.find((it) => it.top <= offsetY && offsetY < it.top + ROW);
  if (!row || offsetX < view.left - 2) return [-1, 0];
  for (const slack of [0, 3]) {
    const at = firstReaching(row, timeAt(offsetX - slack)), limit = timeAt(offsetX + slack);
    if (at < row.end && spans.begin[at] <= limit) return [at, firstReaching(row, limit, at) - at];
  }
  return [-1, 0];
}

function hover(event) {
  const [at, near] = event ? spanAt(event) : [-1, 0];
  if (at !== hovered) redraw();
  hovered = at;
  tooltip.hidden = at < 0;
  if (at < 0) return;
  const { text, kind } = names[spans.name[at]];
  const what = kind === "kernel" ? `kernel ${spans.number[at]}` : KINDS[kind];
  const others = near > 1 ? `\nand ${(near - 1).toLocaleString("en")} more here` : "";
  const when = `${duration(spans.length[at])} from ${duration(spans.begin[at], 10)}`;
  tooltip.textContent = `${text.slice(0, 400)}\n${what}, ${when}${others}`;
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${event.clientY + 16}px`;
}

const listeners = {
  pointerdown(event) {
    drag = { x: event.clientX, start: view.start, moved: false };
    canvas.setPointerCapture(event.pointerId);
  },
  pointermove(event) {
    if (drag) drag.moved ||= Math.abs(event.clientX - drag.x) > 3;
    if (drag?.moved) move(drag.start - ((event.clientX - drag.x) / view.width) * view.length, view.length);
    hover(drag?.moved ? null : event);
  },
  pointerup(event) {
    const [at] = spanAt(event), name = names[spans.name[at]];
    if (!drag?.moved && name?.kind === "kernel" && name.page) location.hash = `kernel-${name.page}`;
    drag = null;
  },
  pointercancel: () => (drag = null),
  pointerleave: () => hover(null),
  dblclick(event) {
    const [at] = spanAt(event), length = at < 0 ? 0 : spans.length[at];
    if (length) move(spans.begin[at] - length / 4, 1.5 * length);
    else zoom(0.25, timeAt(event.offsetX));
  },
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(Math.max(Math.min(event.deltaY, 50), -50) / 100), timeAt(event.offsetX));
  },
  keydown({ key }) {
    const step = { ArrowLeft: -0.2, ArrowRight: 0.2 }[key], factor = { "+": 0.5, "-": 2 }[key];
    if (step) move(view.start + step * view.length, view.length);
    if (factor) zoom(factor);
  },
};
for (const [name, listener] of Object.entries(listeners)) canvas.addEventListener(name, listener, { passive: false });
for (const button of section.querySelectorAll("[data-zoom]"))
  button.addEventListener("click", () => zoom(Number(button.dataset.zoom)));
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

addLegend();
draw();
canvas.dataset.spans = spans.begin.length;
