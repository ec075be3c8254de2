// What the tensor view's scripts share. tensor.py joins them into one module, this one first.

const GUTTER = 38; // left of a plot, for its ticks
const FOOT = 17; // below it

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** How far along the scale a value is. Halves cannot overflow, but they would lose a subnormal. */
function share(value, { low, high }) {
  if (!(high > low)) return 0.5 + Math.sign(value - low);
  return high - low < Infinity ? (value - low) / (high - low) : (value / 2 - low / 2) / (high / 2 - low / 2);
}

function create(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

function shape(name, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function unpack({ dtype, bytes: { buffer, byteOffset, byteLength } }) {
  const Numbers = { float32: Float32Array, float64: Float64Array, uint8: Uint8Array }[dtype];
  return new Numbers(buffer.slice(byteOffset, byteOffset + byteLength));
}

function rounded(number, digits) {
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "NaN" : number > 0 ? "inf" : "-inf";
  const size = Math.abs(number);
  if (size === 0 || (size >= 1e-3 && size < 10 ** Math.max(digits, 4))) return String(Number(number.toPrecision(digits)));
  return number.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

/** An element of the view's tensor. Without `digits`, it has all that it takes to tell it from the next float. */
function written(number, view, digits) {
  if (view.numbers === "bool") return number ? "True" : "False";
  if (digits || !Number.isFinite(number)) return rounded(number, digits);
  if (Number.isInteger(number) && Math.abs(number) < 1e15) return String(number);
  const stored = (view.drawing.cells ?? view.drawing.low)?.dtype === "float32" ? Math.fround : Number;
  for (digits = 1; digits < 17 && stored(Number(number.toPrecision(digits))) !== number; ) digits++;
  return rounded(number, digits);
}

/** About `wanted` round numbers from low to high. */
function ticks(low, high, wanted, least = 0) {
  const rough = Math.max((high / 2 - low / 2) / (Math.max(wanted, 1) / 2), least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= 0.8 * rough) ?? 10);
  if (!(high > low && step > 0 && Number.isFinite(step))) return [low];
  const first = Math.ceil(low / step);
  return Array.from({ length: clamp(Math.floor(high / step) - first + 1, 0, 30) }, (_, at) => (first + at) * step);
}

/** As short as it can be while it differs from its neighbours. */
function tickLabels(values) {
  const big = Math.max(...values.map(Math.abs));
  const [unit, suffix] = big >= 1e9 ? [1, ""] : big >= 1e6 ? [1e6, "M"] : big >= 1e4 ? [1e3, "k"] : [1, ""];
  for (let digits = 3; ; digits++) {
    const labels = values.map((value) => (value ? rounded(value / unit, digits) + suffix : "0"));
    if (digits > 15 || labels.every((label, at) => Math.abs(parseFloat(label) * unit - values[at]) <= big * 1e-12)) return labels;
  }
}

function ticksBelow(values, place, y, width) {
  return tickLabels(values).map((label, at) => {
    const x = place(values[at]);
    return shape("text", { x, y: y + 13, "text-anchor": x + 3 * label.length > width ? "end" : "middle" }, label);
  });
}

function ticksBeside(values, place, x) {
  return tickLabels(values).map((label, at) =>
    shape("text", { x: x - 5, y: Math.max(place(values[at]) + 3.5, 8), "text-anchor": "end" }, label),
  );
}

/** The indices that the cells from `first` to `last` stand for, on the view's nth shown axis. */
function spanOf(view, nth, block, first, last = first) {
  const [start, stop] = view.spans[nth];
  return [start + first * block, Math.min(start + (last + 1) * block, stop)];
}

/** Like `[0, 3, 16:32] = 0.5`, for a cell that stands for those spans of the shown axes. */
function reading(view, spans, text) {
  const index = view.index.map((at, axis) => {
    const [start, stop] = spans[view.shown.indexOf(axis)] ?? [at, at + 1];
    return stop - start > 1 ? `${start}:${stop}` : start;
  });
  const isBlock = spans.some(([start, stop]) => stop - start > 1);
  const where = view.numbers === "complex" ? `|[${index.join(", ")}]|` : `[${index.join(", ")}]`;
  return `${where} ${isBlock ? "holds" : view.numbers === "huge" ? "≈" : "="} ${text}`;
}

function legend(view, names) {
  return names.map((name) => {
    const swatch = create("i");
    swatch.style.background = view.special[name];
    return create("small", { className: "key" }, swatch, name);
  });
}

const specialsOf = (view) => ["NaN", "inf"].filter((name) => view.statistics.some((each) => each.name === name));
