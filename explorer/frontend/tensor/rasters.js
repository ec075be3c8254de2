// Heatmaps, images and channel grids.
//
// Like every plot, this returns its `picture`, a `key` to go below it, and a grid of `columns` × `rows` cells for the
// cursor: `cellAt` a point, the `box` of a cell, what to `read` there, the spans that it has `covered`, and the
// `spans` between two cells.

import { clamp, create, shape } from "../dom.js";
import { footFor, formatCell, formatElement, fraction, gutterFor, labelsBelow, labelsBeside, legend, spanOf, specialsOf, ticks, ticksBelow, ticksBeside, unpack } from "./axes.js";

const SHADES = 256;
const LARGEST_CELL = { wide: 64, tall: 26 };
const TEXT_GAP = 8; // between the numbers of two cells

/** The width of a number in a cell, in the widest of the usual fonts. */
const textWidth = (text) => 6.4 * text.length - 2.7 * (text.match(/[.-]/g)?.length ?? 0);
const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const pixel = ([red, green, blue], alpha = 255) => ((alpha << 24) | (blue << 16) | (green << 8) | red) >>> 0;

function shades(colours) {
  const stops = colours.map(rgb);
  return Array.from({ length: SHADES }, (_, shade) => {
    const place = (shade / (SHADES - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    return stops[below].map((from, at) => Math.round(from + (stops[below + 1][at] - from) * (place - below)));
  });
}

export function raster(view, { width, room }, isDark, canvas) {
  const { drawing, scale } = view;
  const [layers, tall, wide] = drawing.shape;
  const cells = unpack(drawing.cells);
  const isGrid = view.kind === "channels";
  const isColour = view.kind === "image" && layers > 1;
  const gap = isGrid ? 1 : 0;
  const columns = drawing.across * (wide + gap) - gap;
  const rows = (isGrid ? Math.ceil(layers / drawing.across) : 1) * (tall + gap) - gap;
  const ramp = scale.ramps[Number(isDark)];
  const table = shades(ramp);
  const shadeOf = (cell) => Math.round(clamp(fraction(cell, scale), 0, 1) * (SHADES - 1));
  const placeOf = (layer, y, x) =>
    isGrid ? [(layer % drawing.across) * (wide + 1) + x, Math.floor(layer / drawing.across) * (tall + 1) + y] : [x, y];

  function paint() {
    const image = new ImageData(columns, rows);
    const pixels = new Uint32Array(image.data.buffer);
    const colours = Uint32Array.from(table, (colour) => pixel(colour));
    const [nan, infinity] = [view.special.NaN, view.special.inf].map((hex) => pixel(rgb(hex)));
    for (let layer = 0, at = 0; layer < (isColour ? 1 : layers); layer++) {
      for (let y = 0; y < tall; y++) {
        const [left, top] = placeOf(layer, y, 0);
        for (let to = top * columns + left, end = at + wide; at < end; at++, to++) {
          const cell = cells[at];
          if (!isColour) pixels[to] = Number.isFinite(cell) ? colours[shadeOf(cell)] : Number.isNaN(cell) ? nan : infinity;
          else {
            const parts = colourAt(at);
            if (parts.every(Number.isFinite)) pixels[to] = pixel(parts.map(shadeOf), layers > 3 ? shadeOf(parts[3]) : 255);
            else pixels[to] = parts.some(Number.isNaN) ? nan : infinity;
          }
        }
      }
    }
    Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
  }

  function colourAt(at) {
    const parts = [];
    for (let layer = 0; layer < layers; layer++) parts.push(cells[layer * tall * wide + at]);
    return parts;
  }

  // Sizes, in pixels. Pictures and square matrices keep their shape; other heatmaps fill the width.
  const lengths = view.spans.map(([start, stop]) => stop - start);
  const labelsOn = (nth) => (!isGrid && drawing.block.at(nth) === 1 && view.labels.at(nth)) || null;
  const [rowLabels, columnLabels] = [labelsOn(-2), labelsOn(-1)];
  const gutter = gutterFor(rowLabels);
  const height = Math.min(drawing.height, room);
  let cellWide = Math.min((width - gutter) / columns, LARGEST_CELL.wide);
  let cellTall = Math.min(height / rows, LARGEST_CELL.tall);
  if (view.kind !== "heatmap") cellWide = cellTall = Math.min(cellWide, height / rows);
  else if (lengths[0] === lengths[1] && lengths[0] > 12 && !columnLabels) cellWide = Math.min(cellWide, (cellTall * rows) / columns);
  const [across, down] = [columns * cellWide, rows * cellTall];
  const foot = footFor(columnLabels, cellWide);
  const box = ([x, y]) => ({ x: gutter + x * cellWide, y: y * cellTall, width: cellWide, height: cellTall });

  function axisTicks() {
    if (isGrid) {
      const first = view.spans.length > 2 ? view.spans[0][0] : 0;
      const every = (size, least) => (_, at) => at % Math.ceil(least / size) === 0;
      const lines = Array.from({ length: Math.ceil(layers / drawing.across) }, (_, at) => at);
      const [tileWide, tileTall, merged] = [(wide + 1) * cellWide, (tall + 1) * cellTall, drawing.block[0]];
      const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);
      return [
        ...lines
          .filter(every(tileTall, 16))
          .map((at) => label(first + at * drawing.across * merged, gutter - 5, (at + 0.5) * tileTall + 3, "end")),
        ...[...Array(drawing.across).keys()]
          .filter(every(tileWide, 30))
          .map((at) => label(`+${at * merged}`, gutter + (at + 0.5) * tileWide - cellWide / 2, down + 13, "middle")),
      ];
    }
    const along = (nth, block, size, wanted) => {
      const [start, stop] = view.spans.at(nth) ?? [0, 0];
      return [stop ? ticks(start, stop - 1, wanted, 1) : [], (at) => ((at - start + 0.5) / block) * size];
    };
    const [xs, x] = along(-1, drawing.block[2], cellWide, across / (view.spans.at(-1)?.[0] > 1e4 ? 90 : 50));
    const [ys, y] = along(-2, drawing.block[1], cellTall, down / 28);
    return [
      ...(columnLabels ? labelsBelow(columnLabels, gutter, cellWide, down) : ticksBelow(xs, (at) => gutter + x(at), down, width)),
      ...(rowLabels ? labelsBeside(rowLabels, gutter, cellTall) : ticksBeside(ys, y, gutter)),
    ];
  }

  function numbers() {
    const isPlain = view.kind === "heatmap" && drawing.block.every((size) => size === 1) && view.numbers !== "bool";
    if (!isPlain || cellWide < 36 || cellTall < 15) return [];
    const written = (digits) => Array.from(cells, (cell) => formatElement(cell, view, Number.isInteger(cell) ? 4 : digits));
    const texts = [4, 3, 2].map(written).find((each) => each.every((text) => textWidth(text) + TEXT_GAP <= cellWide));
    if (!texts) return [];
    const isBlurred = scale.low < scale.high && new Set(texts).size === 1 && new Set(cells).size > 1;
    if (isBlurred) return [];
    return texts.map((text, at) => {
      const [red, green, blue] = Number.isFinite(cells[at]) ? table[shadeOf(cells[at])] : [255, 255, 255];
      const { x, y } = box([at % wide, Math.floor(at / wide)]);
      const tone = 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "on-light" : "on-dark";
      return shape("text", { x: x + cellWide / 2, y: y + cellTall / 2 + 3.5, class: tone }, text);
    });
  }

  const rings = drawing.rings.flatMap((cell) => {
    const { x, y } = box(placeOf(...cell));
    const ring = { x: x - 4, y: y - 4, width: cellWide + 8, height: cellTall + 8, rx: Math.min(cellWide, cellTall) / 2 + 4 };
    const isSmall = Math.min(cellWide, cellTall) < 12;
    return isSmall ? [shape("rect", { ...ring, class: "halo" }), shape("rect", { ...ring, class: "ring" })] : [];
  });

  /** The layer, row and column of a cell; nothing between the tiles. */
  function locate([x, y]) {
    if (!isGrid) return [0, y, x];
    const found = [Math.floor(y / (tall + 1)) * drawing.across + Math.floor(x / (wide + 1)), y % (tall + 1), x % (wide + 1)];
    return found.every((at, nth) => at < drawing.shape[nth]) ? found : null;
  }

  function spans(from, to = from) {
    const [first, last, skipped] = [locate(from), locate(to), 3 - view.spans.length];
    if (!first || !last) return null;
    return view.spans.map((whole, nth) =>
      isColour && nth === 0 ? whole : spanOf(view, nth, drawing.block[nth + skipped], first[nth + skipped], last[nth + skipped]),
    );
  }

  function read(cell) {
    const covered = spans(cell);
    if (!covered) return {};
    const [layer, y, x] = locate(cell);
    const parts = isColour ? colourAt(y * wide + x) : [cells[(layer * tall + y) * wide + x]];
    const text = parts.map((part) => formatElement(part, view, isColour && !Number.isInteger(part) ? 4 : null)).join(", ");
    const isRough = drawing.block.some((size) => size > 1) || ["complex", "huge"].includes(view.numbers);
    return { text: formatCell(view, covered, text), probe: isRough && !isColour && covered };
  }

  paint();
  canvas.style.cssText = `left:${gutter}px;width:${across}px;height:${down}px`;
  const bar = create("span", { className: "ramp" });
  const stops = view.numbers === "bool" ? [`${ramp[0]} 50%`, `${ramp.at(-1)} 50%`] : ramp;
  bar.style.background = `linear-gradient(to right, ${stops.join(", ")})`;
  const [low, high] = (view.numbers === "bool" ? ["False", "True"] : scale.ends).map((end) => create("small", {}, end));
  const within = view.shown.map((axis, nth) => view.index[axis] - view.spans[nth][0]);
  return {
    picture: [canvas, shape("svg", { width, height: down + foot }, ...axisTicks(), ...numbers(), ...rings)],
    key: [...(scale.is_empty ? [] : [low, bar, high]), ...legend(view, specialsOf(view))],
    keyWidth: across,
    foot,
    columns,
    rows,
    box,
    read,
    covered: spans,
    spans: isGrid ? null : spans,
    tileAt: isGrid ? (cell) => spans(cell)?.[0][0] : null,
    cellAt: (x, y) => [Math.floor((x - gutter) / cellWide), Math.floor(y / cellTall)],
    marked: placeOf(...[0, 0, ...within].slice(-3).map((at, nth) => Math.floor(at / drawing.block[nth]))),
  };
}
