// Lines, histograms, rankings and tables. rasters.js describes what every plot returns.

import { clamp, counted, create, shape } from "../dom.js";
import { FOOT, footFor, formatCell, formatElement, formatNumber, fraction, GUTTER, labelsBelow, legend, movedIn, spanOf, specialsOf, tickLabels, ticks, ticksBelow, ticksBeside, unpack } from "./axes.js";

const FLAGS = { nan: 1, plusInfinity: 2, minusInfinity: 4 };
const HEAD = 12; // above a chart, for its marks

const chartHeight = (width, room) => Math.min(clamp(Math.round(0.45 * width), 150, 280), room);

/** The grid lines and labels of a value axis, and the x at which the chart begins. */
function valueAxis(values, place, width) {
  const left = Math.max(GUTTER, 6 + 5.8 * Math.max(...tickLabels(values).map((label) => label.length)));
  const rules = values.map((value) => shape("path", { d: `M${left},${place(value)}H${width}`, class: value ? "rule" : "zero" }));
  return { left, marks: [...rules, ...ticksBeside(values, place, left)] };
}

export function line(view, { width, room }) {
  const { drawing, scale } = view;
  const [lows, highs, flags] = [drawing.low, drawing.high, drawing.flags].map(unpack);
  const height = chartHeight(width, room);
  const y = (value) => height - 4 - clamp(fraction(value, scale), 0, 1) * (height - 4 - HEAD);
  const axis = valueAxis(ticks(scale.low, scale.high, height / 40, view.numbers === "bool" ? 1 : 0), y, width);
  const step = (width - axis.left) / lows.length;
  const x = (at) => axis.left + (at + 0.5) * step;
  const paths = { trace: "", dots: "", beyond: "", NaN: "", inf: "" };
  const has = (at) => lows[at] <= highs[at];
  lows.forEach((low, at) => {
    const across = x(at).toFixed(1);
    if (flags[at] & FLAGS.nan) paths.NaN += `M${across},0V${height}`;
    if (flags[at] & FLAGS.plusInfinity) paths.inf += `M${across},0V${HEAD}`;
    if (flags[at] & FLAGS.minusInfinity) paths.inf += `M${across},${height}v${-HEAD}`;
    if (!has(at)) return;
    const point = `${across},${y(low).toFixed(1)}`;
    paths.trace += `${has(at - 1) ? "L" : "M"}${point}V${y(highs[at]).toFixed(1)}`;
    if (step > 7 || !(has(at - 1) || has(at + 1))) paths.dots += `M${point}h0`;
    if (low < scale.low) paths.beyond += `M${across},${y(low) + 4}l-3,-5h6z`;
    if (highs[at] > scale.high) paths.beyond += `M${across},${y(highs[at]) - 4}l-3,5h6z`;
  });
  const [start, stop] = view.spans[0] ?? [0, 1];
  const indices = ticks(start, stop - 1, (width - axis.left) / (start > 1e4 ? 90 : 55), 1);
  const drawn = (name, attributes) => (paths[name] ? [shape("path", { d: paths[name], ...attributes })] : []);
  const spans = ([from], [to] = [from]) => view.spans.map((_, nth) => spanOf(view, nth, drawing.block, from, to));

  function read([at]) {
    const found = has(at) ? [[...new Set([lows[at], highs[at]])].map((each) => formatElement(each, view)).join(" to ")] : [];
    const specials = Object.values(FLAGS).map((flag, nth) => flags[at] & flag && ["NaN", "inf", "-inf"][nth]);
    const isRounded = drawing.block === 1 && ["complex", "huge"].includes(view.numbers);
    return { text: formatCell(view, spans([at]), [...found, ...specials.filter(Boolean)].join(", ")), probe: isRounded && spans([at]) };
  }

  const labels = drawing.block === 1 && view.labels[0];
  const foot = footFor(labels, step);
  const chart = shape(
    "svg",
    { width, height: height + foot, class: "chart" },
    ...axis.marks,
    ...(labels ? labelsBelow(labels, axis.left, step, height) : ticksBelow(indices, (at) => axis.left + ((at - start + 0.5) / drawing.block) * step, height, width)),
    ...drawn("trace", { class: drawing.block > 1 ? "trace band" : "trace" }),
    ...drawn("dots", { class: "dots" }),
    ...drawn("beyond", { class: "beyond" }),
    ...drawn("NaN", { class: "special nan", stroke: view.special.NaN }),
    ...drawn("inf", { class: "special inf", stroke: view.special.inf }),
  );
  return {
    picture: [chart],
    key: legend(view, specialsOf(view)),
    foot,
    columns: lows.length,
    rows: 1,
    box: ([at]) => ({ x: axis.left + at * step, y: 0, width: step, height }),
    cellAt: (across) => [Math.floor((across - axis.left) / step), 0],
    marked: [Math.floor(((view.index[view.shown[0]] ?? 0) - start) / drawing.block), 0],
    read,
    covered: spans,
    spans,
  };
}

export function histogram(view, { width, room }) {
  const { counts, edges, apart, representable } = view.drawing;
  const height = chartHeight(width, room);
  const range = { low: edges[0], high: edges.at(-1) };
  const isWhole = edges.every((edge) => Number.isInteger(edge + 0.5) && Math.abs(edge) < 2 ** 50);
  const narrowness = Math.max(-range.low, range.high) / (edges[1] - edges[0]) || 1;
  const edge = (value) => formatNumber(value, clamp(2 + Math.ceil(Math.log10(narrowness)), 4, 17));
  const describe = (at) => {
    if (!isWhole) return `from ${edge(edges[at])} to ${edge(edges[at + 1])}`;
    const [first, last] = [edges[at] + 0.5, edges[at + 1] - 0.5].map((end) => formatElement(end, view));
    return first === last ? `equal to ${first}` : `from ${first} to ${last}`;
  };
  const outside = { below: `below ${edge(range.low)}`, above: `above ${edge(range.high)}` };
  const aside = (name) => (apart[name] ? [{ name, count: apart[name], words: outside[name] ?? `equal to ${name}` }] : []);
  const [before, after] = [aside("below"), ["above", "inf", "NaN"].flatMap(aside)];
  const bars = [...before, ...counts.map((count, at) => ({ count, words: describe(at) })), ...after];
  const tallest = Math.max(...bars.map((bar) => bar.count), 1);
  const y = (count) => height - (count / tallest) * (height - HEAD);
  const axis = valueAxis(ticks(0, tallest, height / 45, 1), y, width);
  const ASIDE = 26;
  const left = axis.left + ASIDE * before.length;
  const across = Math.min(width - left - ASIDE * after.length, 80 * counts.length);
  bars.forEach((bar, at) => {
    const bin = at - before.length;
    bar.width = bar.name ? ASIDE : across / counts.length;
    bar.x = bin < 0 ? axis.left : bar.name ? left + across + (bin - counts.length) * ASIDE : left + bin * bar.width;
  });
  const rectangles = bars.flatMap(({ name, count, x, width: wide }) => {
    const top = Math.min(y(count), height - 3); // a lone outlier stays visible
    const inset = name ? 8 : Math.min(0.5, wide / 8);
    const rectangle = shape("rect", { x: x + inset, y: top, width: wide - 2 * inset, height: height - top, class: name in outside ? "beyond" : "bar" });
    if (view.special[name]) rectangle.style.fill = view.special[name];
    const label = name && shape("text", { x: x + wide / 2, y: top - 3, "text-anchor": "middle" }, { below: "<", above: ">" }[name] ?? name);
    return count ? [rectangle, label].filter(Boolean) : [];
  });
  const values = ticks(range.low, range.high, across / 55, isWhole ? 1 : 0);
  const labels = ticksBelow(values, (value) => left + fraction(value, range) * across, height, width);
  const ends = (representable?.ends ?? []).filter((end) => range.low <= end && end <= range.high);
  const limits = ends.map((end) => shape("path", { d: `M${left + fraction(end, range) * across},0V${height}`, class: "limit" }));
  return {
    picture: [shape("svg", { width, height: height + FOOT, class: "chart" }, ...axis.marks, ...labels, ...rectangles, ...limits)],
    key: representable ? [create("small", { className: "key" }, create("i", { className: "limit" }), representable.text)] : [],
    columns: bars.length,
    rows: 1,
    box: ([at]) => ({ x: bars[at].x, y: 0, width: bars[at].width, height }),
    cellAt: (x) => [bars.findIndex((bar) => x >= bar.x && x < bar.x + bar.width), 0],
    read: ([at]) => ({ text: `${counted(bars[at].count, "element")} ${bars[at].words}` }),
  };
}

/** The greatest elements along one axis, each with its label and a bar. */
export function top(view, point) {
  const { places, names, texts, lengths } = view.drawing;
  const [axis] = view.shown;
  const indexAt = (place) => view.index.map((at, each) => (each === axis ? place : at));
  const rows = places.map((place, at) => {
    const bar = create("i");
    bar.style.width = `${100 * lengths[at]}%`;
    const cells = [create("b", { title: names[at] }, names[at]), create("span", {}, bar), create("span", {}, texts[at]), create("small", {}, `#${place}`)];
    const className = view.pointed && view.index[axis] === place ? "marked" : "";
    return create("li", { className, onclick: () => point(indexAt(place)) }, ...cells);
  });
  const moved = (index, [, down]) => indexAt(places[clamp(places.indexOf(index[axis]) + down, 0, places.length - 1)]);
  return { picture: [create("ol", { className: "ranking" }, ...rows)], key: [], moved };
}

/** A page of elements. Its cursor is the view's index, which the kernel moves, since that may turn the page. */
export function table(view, point) {
  const { rows, columns, texts, scalar, row_labels, column_labels } = view.drawing;
  if (!texts) return { picture: [create("div", { className: "scalar", onclick: () => point(view.index) }, scalar)], key: [] };
  const isWrapped = view.shown.length < 2;
  const indexAt = (places) => view.index.map((at, axis) => places[view.shown.indexOf(axis)] ?? at);
  const body = texts.map((row, y) => {
    const cells = row.map((text, x) => {
      const index = indexAt(isWrapped ? [rows[y] + x] : [rows[y], columns[x]]);
      const cell = create("td", { onclick: () => point(index) }, text);
      const special = view.special[text.replace("-", "")];
      if (typeof special === "string") cell.style.background = `${special}55`;
      cell.classList.toggle("marked", Boolean(view.pointed) && String(index) === String(view.index));
      return cell;
    });
    return create("tr", {}, create("th", { scope: "row" }, row_labels?.[y] ?? String(rows[y])), ...cells);
  });
  const heads = columns.map((column, x) => create("th", { scope: "col" }, column_labels?.[x] ?? `${isWrapped && rows.length > 1 ? "+" : ""}${column}`));
  const moved = (index, [right, down]) => movedIn(view, index, isWrapped ? [right + down * columns.length, 0] : [right, down]);
  const grid = create("table", {}, create("tr", {}, create("th"), ...heads), ...body);
  return { picture: [create("div", { className: "cells" }, grid)], key: [], moved };
}
