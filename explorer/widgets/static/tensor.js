// One tensor: its statistics, tabs for the ways to show it, sliders for its other axes, and the plot.
// The kernel sends everything as HTML, except the heatmap, whose numbers are painted and probed here.

const SHADES = 256;

const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const format = (number) => String(Number.isInteger(number) ? number : Number(number.toPrecision(5)));

function create(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function shades(colours) {
  const stops = colours.map(rgb);
  return Array.from({ length: SHADES }, (_, shade) => {
    const place = (shade / (SHADES - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    return stops[below].map((from, channel) => from + (stops[below + 1][channel] - from) * (place - below));
  });
}

function paint(canvas, cells, { low, high, colours, nan, infinity }) {
  const [table, nanColour, infinityColour] = [shades(colours), rgb(nan), rgb(infinity)];
  const image = new ImageData(canvas.width, canvas.height);
  image.data.fill(255);
  cells.forEach((cell, at) => {
    const share = high > low ? (cell / 2 - low / 2) / (high / 2 - low / 2) : 0.5; // halves cannot overflow
    const special = Number.isNaN(cell) ? nanColour : infinityColour;
    image.data.set(Number.isFinite(cell) ? table[Math.round(clamp(share, 0, 1) * (SHADES - 1))] : special, 4 * at);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function heatmap(map) {
  const { buffer, byteOffset, byteLength } = map.cells;
  const cells = new Float64Array(buffer.slice(byteOffset, byteOffset + byteLength));
  const canvas = create("canvas", { width: map.columns, height: map.rows });
  canvas.style.height = `${clamp(map.rows * 22, 36, 150)}px`;
  paint(canvas, cells, map);
  const readout = create("small", { className: "readout" }, map.caption);
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const within = (share, size) => clamp(Math.floor(share * size), 0, size - 1);
    const row = within(offsetY / canvas.clientHeight, map.rows);
    const column = within(offsetX / canvas.clientWidth, map.columns);
    const index = map.index.map((at) => ({ row: row * map.block[0], column: column * map.block[1] })[at] ?? at);
    const isBlock = map.block[0] * map.block[1] > 1;
    const where = isBlock ? `extreme of ${map.block.join(" × ")} from ` : "";
    readout.textContent = `${where}[${index.join(", ")}] = ${format(cells[row * map.columns + column])}`;
  };
  canvas.onpointerleave = () => (readout.textContent = map.caption);
  const ramp = create("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${map.colours.join(", ")})`;
  const [low, high] = map.ends.map((text) => create("small", {}, text));
  return [canvas, create("div", { className: "ends" }, low, ramp, high), readout];
}

function render({ model, el }) {
  el.classList.add("tgx-tensor");
  const [statistics, tabs, plot, sliders] = ["statistics", "tabs", "plot", "sliders"].map((className) =>
    el.appendChild(create("div", { className })),
  );
  let slidersShown = "";

  function tab(kind, isChosen) {
    const onclick = () => model.send({ action: "kind", key: kind });
    return create("button", { onclick, ariaPressed: String(isChosen) }, kind);
  }

  function slider({ key, label, size }, index) {
    const readout = create("small", {}, index);
    const input = create("input", { type: "range", min: 0, max: size - 1, value: index });
    input.dataset.lmSuppressShortcuts = "true";
    input.oninput = () => {
      readout.textContent = input.value;
      model.send({ action: "slide", key, index: input.valueAsNumber });
    };
    return create("label", {}, create("small", {}, label), input, readout);
  }

  function show() {
    const view = model.get("_view");
    el.hidden = !view.kind;
    if (!view.kind) return;
    statistics.innerHTML = view.statistics;
    tabs.replaceChildren(...(view.kinds.length > 1 ? view.kinds : []).map((kind) => tab(kind, kind === view.kind)));
    if (view.heatmap) plot.replaceChildren(...heatmap(view.heatmap));
    else plot.innerHTML = view.html;
    // A slider that was replaced in the middle of a drag would let go of the pointer.
    if (slidersShown !== JSON.stringify(view.sliders)) {
      slidersShown = JSON.stringify(view.sliders);
      sliders.replaceChildren(...view.sliders.map((each, at) => slider(each, view.indices[at])));
    }
  }

  model.on("change:_view", show);
  show();
}

export default { render };
