// What the tensor view's plots share: ticks, legends, and numbers and indices as text.

import { clamp, create, shape } from "../dom.js";

export const GUTTER = 38; // left of a plot, for its ticks
export const FOOT = 17; // below it

/** A value's position on the scale, from 0 to 1. Bounds are halved only if their difference overflows. */
export function fraction(value, { low, high }) {
  if (!(high > low)) return 0.5 + Math.sign(value - low);
  return high - low < Infinity ? (value - low) / (high - low) : (value / 2 - low / 2) / (high / 2 - low / 2);
}

export function unpack({ dtype, bytes: { buffer, byteOffset, byteLength } }) {
  const Numbers = { float32: Float32Array, float64: Float64Array, uint8: Uint8Array }[dtype];
  return new Numbers(buffer.slice(byteOffset, byteOffset + byteLength));
}

export function formatNumber(number, digits) {
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "NaN" : number > 0 ? "inf" : "-inf";
  const size = Math.abs(number);
  if (size === 0 || (size >= 1e-3 && size < 10 ** Math.max(digits, 4))) return String(Number(number.toPrecision(digits)));
  return number.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

/** An element as text. Without `digits`, it has the fewest digits that identify the stored float. */
export function formatElement(number, view, digits) {
  if (view.numbers === "bool") return number ? "True" : "False";
  if (digits || !Number.isFinite(number)) return formatNumber(number, digits);
  if (Number.isInteger(number) && Math.abs(number) < 1e15) return String(number);
  const stored = (view.drawing.cells ?? view.drawing.low)?.dtype === "float32" ? Math.fround : Number;
  for (digits = 1; digits < 17 && stored(Number(number.toPrecision(digits))) !== number; ) digits++;
  return formatNumber(number, digits);
}

/** About `wanted` round numbers from low to high. */
export function ticks(low, high, wanted, least = 0) {
  const rough = Math.max((high / 2 - low / 2) / (Math.max(wanted, 1) / 2), least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= 0.8 * rough) ?? 10);
  if (!(high > low && step > 0 && Number.isFinite(step))) return [low];
  const first = Math.ceil(low / step);
  return Array.from({ length: clamp(Math.floor(high / step) - first + 1, 0, 30) }, (_, at) => (first + at) * step);
}

/** The shortest labels that still give each tick's value. */
export function tickLabels(values) {
  const big = Math.max(...values.map(Math.abs));
  const [unit, suffix] = big >= 1e9 ? [1, ""] : big >= 1e6 ? [1e6, "M"] : big >= 1e4 ? [1e3, "k"] : [1, ""];
  for (let digits = 3; ; digits++) {
    const labels = values.map((value) => (value ? formatNumber(value / unit, digits) + suffix : "0"));
    if (digits > 15 || labels.every((label, at) => Math.abs(parseFloat(label) * unit - values[at]) <= big * 1e-12)) return labels;
  }
}

export function ticksBelow(values, place, y, width) {
  return tickLabels(values).map((label, at) => {
    const x = place(values[at]);
    return shape("text", { x, y: y + 13, "text-anchor": x + 3 * label.length > width ? "end" : "middle" }, label);
  });
}

export function ticksBeside(values, place, x) {
  return tickLabels(values).map((label, at) =>
    shape("text", { x: x - 5, y: Math.max(place(values[at]) + 3.5, 8), "text-anchor": "end" }, label),
  );
}

const LETTER = 5.6; // the usual width of a letter in a tick
const LINE = 11;
const widest = (labels) => LETTER * Math.max(...labels.map((label) => label.length));
const everyNth = (labels, step, least) => [...labels.entries()].filter(([at]) => at % Math.ceil(least / step) === 0);

/** The width that the labels of rows need, left of a plot. */
export const gutterFor = (labels) => (labels ? Math.max(GUTTER, widest(labels) + 8) : GUTTER);

/** The height that the labels of columns need, if each column is `step` wide. They are turned upright unless they fit. */
export const footFor = (labels, step) => (labels && widest(labels) + 4 > step ? Math.max(widest(labels) + 8, FOOT + 1) : FOOT);

export function labelsBelow(labels, left, step, y) {
  const isUpright = footFor(labels, step) > FOOT;
  return everyNth(labels, step, LINE).map(([at, label]) => {
    const x = left + (at + 0.5) * step;
    const place = isUpright ? { transform: `translate(${x + 3.5},${y + 5}) rotate(-90)`, "text-anchor": "end" } : { x, y: y + 13, "text-anchor": "middle" };
    return shape("text", { ...place, class: "column-label" }, label);
  });
}

export function labelsBeside(labels, x, step) {
  return everyNth(labels, step, LINE).map(([at, label]) => shape("text", { x: x - 5, y: (at + 0.5) * step + 3.5, "text-anchor": "end", class: "row-label" }, label));
}

/** The labels of the element at these spans of the shown axes, like `cat → sat: `. */
function labelsOf(view, spans) {
  const labels = view.labels_here.map((here, axis) => {
    const nth = view.shown.indexOf(axis);
    if (nth < 0) return here;
    const [start, stop] = spans[nth];
    return stop - start === 1 && view.labels[nth]?.[start - view.spans[nth][0]];
  });
  return labels.some(Boolean) ? `${labels.filter(Boolean).join(" → ")}: ` : "";
}

/** The indices that the cells from `first` to `last` stand for, on the view's nth shown axis. */
export function spanOf(view, nth, block, first, last = first) {
  const [start, stop] = view.spans[nth];
  return [start + first * block, Math.min(start + (last + 1) * block, stop)];
}

/** The index that far from `index` in a plot whose last shown axes run down and to the right. */
export function movedIn(view, index, [right, down]) {
  const steps = { [view.shown.at(-2)]: down, [view.shown.at(-1)]: right };
  return index.map((at, axis) => clamp(at + (steps[axis] ?? 0), 0, view.axes[axis].size - 1));
}

/** Like `[0, 3, 16:32] = 0.5`, for a cell that stands for those spans of the shown axes. */
export function formatCell(view, spans, text) {
  const index = view.index.map((at, axis) => {
    const [start, stop] = spans[view.shown.indexOf(axis)] ?? [at, at + 1];
    return stop - start > 1 ? `${start}:${stop}` : start;
  });
  const isBlock = spans.some(([start, stop]) => stop - start > 1);
  const where = view.numbers === "complex" ? `|[${index.join(", ")}]|` : `[${index.join(", ")}]`;
  return `${labelsOf(view, spans)}${where} ${isBlock ? "holds" : view.numbers === "huge" ? "≈" : "="} ${text}`;
}

export function legend(view, names) {
  return names.map((name) => {
    const swatch = create("i");
    swatch.style.background = view.special[name];
    return create("small", { className: "key" }, swatch, name);
  });
}

export const specialsOf = (view) => ["NaN", "inf"].filter((name) => view.statistics.some((each) => each.name === name));
