// One tensor: its statistics, a plot with a cursor, and the controls. The kernel holds all choices.

import { ARROWS, clamp, create, hasModifier, numeral } from "../dom.js";
import { hosted } from "../widgets/host.js";
import { FOOT, movedIn } from "./axes.js";
import { histogram, line, table, top } from "./charts.js";
import { pickersSection, quantisationSection, scaleSection, slidersSection, statisticsSection, tabsSection } from "./controls.js";
import { raster } from "./rasters.js";

const LOST_AFTER_MS = 3000;
const PLOT_HEIGHT = { least: 120, step: 20 };

/** Keeps one request under way. Of those made meanwhile only the last of each sort is sent, so a drag never queues. */
function requestQueue(model) {
  const waiting = new Map();
  let timer = null;
  function next() {
    clearTimeout(timer);
    const [first] = waiting;
    timer = first ? setTimeout(next, LOST_AFTER_MS) : null;
    if (first && waiting.delete(first[0])) model.send(first[1]);
  }
  return {
    answered: next,
    isWaiting: (action, sort = "") => waiting.has(`${action}${sort}`),
    send(action, details, sort = "") {
      waiting.delete(`${action}${sort}`);
      waiting.set(`${action}${sort}`, { action, ...details });
      if (timer === null) next();
    },
    stop: () => clearTimeout(timer),
  };
}

/** The plot, and what the pointer and the keys do on it. */
function plotArea(kernel) {
  const [cursor, selection, picked] = ["cursor", "selection", "picked"].map((className) => create("div", { className, hidden: true }));
  const canvas = create("canvas");
  const picture = create("div", { className: "picture" });
  const plotted = create("div", { className: "plot", tabIndex: 0, role: "group" }, picture, selection, picked, cursor);
  const key = create("div", { className: "ends" });
  const readout = create("small", { className: "readout", ariaLive: "polite" });
  const whole = create("button", { onclick: () => zoom([]) }, "zoom out");
  const element = create("div", { className: "stage" }, create("div", { className: "caption" }, readout, whole), plotted, key);
  let view, plot, cell, anchor, aim, token = 0;

  const zoom = (spans) => kernel.send("zoom", { spans });
  const point = (index) => kernel.send("point", { index: (aim = index) });
  const inside = ([x, y]) => [clamp(x, 0, plot.columns - 1), clamp(y, 0, plot.rows - 1)];
  const corners = (one, other) => [Math.min, Math.max].map((pick) => one.map((at, nth) => pick(at, other[nth])));

  function place(marker, from, to = from) {
    const [first, last] = [plot.box(from), plot.box(to)];
    const [width, height] = [last.x + last.width - first.x, last.y + last.height - first.y];
    marker.style.cssText = `left:${first.x}px;top:${first.y}px;width:${width}px;height:${height}px`;
    marker.hidden = false;
  }

  function caption() {
    const arrows = view.kind === "channels" ? ["▦", "↓", "→"] : ["", "↓", "→"];
    const axes = (view.shown ?? []).map((axis, nth) => [arrows.at(nth - view.shown.length), view.axes[axis].label]);
    const block = [view.drawing?.block ?? 1].flat().reduce((product, size) => product * size);
    const reduced = view.kind === "image" ? `1 pixel in ${block}` : `extremes of ${numeral(block)}`;
    const fixed = (view.labels_here ?? []).filter((label, axis) => label && !view.shown.includes(axis) && view.kind !== "histogram");
    const directions = view.kind === "top" ? [`the greatest of ${numeral(view.spans[0][1] - view.spans[0][0])}`] : axes.filter(([arrow]) => arrow).map((each) => each.join(" "));
    const words = [...directions, ...fixed.map((label) => `at “${label}”`), block > 1 && reduced];
    return words.filter(Boolean).join(" \u2003") || (view.kind === "histogram" ? "of the whole tensor" : "");
  }

  function moveTo(target, text) {
    cell = target;
    token += 1;
    const found = cell ? plot.read(cell) : {};
    cursor.hidden = true;
    if (found.text) place(cursor, cell);
    readout.textContent = text || found.text || (plot.covered && view.pointed) || caption();
    if (found.probe && !text) kernel.send("probe", { spans: found.probe, token });
  }

  function cellUnder({ clientX, clientY }) {
    const { left, top } = plotted.getBoundingClientRect();
    return plot.cellAt(clientX - left, clientY - top);
  }

  function pick(target) {
    const spans = plot.covered?.(target);
    if (spans) kernel.send("pick", { spans });
  }

  function open(target) {
    const index = plot.tileAt?.(target);
    if (Number.isInteger(index)) kernel.send("tile", { index });
  }

  plotted.onpointermove = (event) => {
    if (!plot.cellAt) return;
    const under = cellUnder(event);
    if (anchor) place(selection, ...corners(anchor, inside(under)));
    const target = String(under) === String(inside(under)) ? under : null;
    if (String(target) !== String(cell)) moveTo(target);
  };
  plotted.onpointerleave = plotted.onblur = () => plot.cellAt && moveTo(null);
  plotted.onpointerdown = (event) => {
    if (!plot.spans || event.button || event.pointerType === "touch") return;
    anchor = inside(cellUnder(event));
    plotted.setPointerCapture(event.pointerId);
  };
  plotted.onpointerup = (event) => {
    const [from, to] = anchor ? corners(anchor, inside(cellUnder(event))) : [];
    if (from && String(from) !== String(to) && selection.offsetWidth > 4) zoom(plot.spans(from, to));
    else if (plot.covered && !event.button) {
      const under = cellUnder(event);
      if (String(under) === String(inside(under))) for (const act of [pick, open]) act(under);
    }
    [anchor, selection.hidden] = [null, true];
  };
  plotted.ondblclick = () => plot.spans && zoom([]);
  plotted.onkeydown = (event) => {
    if (hasModifier(event)) return;
    const arrow = ARROWS[event.key]?.map((step) => step * (event.shiftKey ? 10 : 1));
    if (arrow && plot.moved) point(view.pointed ? plot.moved(aim, arrow) : view.index);
    else if (arrow && plot.covered && view.pointed) point(movedIn(view, aim, arrow));
    else if (event.key === " " && cell) pick(cell);
    else if (arrow && plot.cellAt) moveTo(inside(cell ? cell.map((at, nth) => at + arrow[nth]) : [0, 0]));
    else if (["Enter", "+"].includes(event.key) && !event.shiftKey && cell && plot.tileAt) open(cell);
    else if (["Enter", "+"].includes(event.key) && !event.shiftKey && cell && plot.spans) {
      const reach = [plot.columns, plot.rows].map((size) => Math.ceil(size / 8));
      zoom(plot.spans(...[-1, 1].map((sign) => inside(cell.map((at, nth) => at + sign * reach[nth])))));
    } else if (["Escape", "-"].includes(event.key) && !whole.hidden) zoom([]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  function show(next, size, isDark) {
    const isZoomChanged = String(view?.spans) !== String(next.spans) || view?.kind !== next.kind;
    view = next;
    if (view.kind === "words") plot = { picture: [create("small", {}, view.words)], key: [] };
    else if (["table", "top"].includes(view.kind)) plot = { table, top }[view.kind](view, point);
    else plot = ({ line, histogram }[view.kind] ?? raster)(view, size, isDark, canvas);
    if (!kernel.isWaiting("point")) aim = view.index;
    picture.replaceChildren(...plot.picture);
    key.replaceChildren(...plot.key);
    key.style.maxWidth = plot.keyWidth ? `${Math.max(plot.keyWidth, 260)}px` : "";
    plotted.ariaLabel = `${view.kind} of ${view.type ?? "the value"}. Arrow keys read its elements.`;
    whole.hidden = !view.shown?.some((axis, nth) => view.spans[nth][1] - view.spans[nth][0] < view.axes[axis].size);
    picked.hidden = true;
    if (view.pointed && plot.marked) place(picked, plot.marked);
    if (view.pointed && view.kind !== "histogram") moveTo(plot.marked, view.pointed);
    else moveTo(cell && plot.cellAt && !isZoomChanged ? inside(cell) : null);
  }

  function refine(answer) {
    if (answer.token === token && answer.text) readout.textContent = answer.text;
  }

  return { element, show, refine, height: () => picture.offsetHeight - (plot?.foot ?? FOOT) };
}

function render({ model, el }) {
  el.classList.add("tgx-tensor");
  const kernel = requestQueue(model);
  const stage = plotArea(kernel);
  const sections = [quantisationSection, statisticsSection, tabsSection, slidersSection, pickersSection, scaleSection].map((make) => make(kernel));
  const [quantisation, statistics, tabs, ...settings] = sections.map((each) => each.element);
  const controls = create("div", { className: "controls" }, ...settings);
  const type = create("div", { className: "type" });
  const frame = create("div", { className: "frame" }, type, quantisation, statistics, tabs, stage.element, controls);
  el.append(frame);
  // JupyterLab would take the arrow keys for itself.
  frame.addEventListener("focusin", ({ target }) => (target.dataset.lmSuppressShortcuts = "true"));
  let width = 0;
  let isDark = false;
  let room = Infinity; // the plot's greatest height
  let sentRoom = Infinity;
  const pane = el.closest(".tgx-inspector");

  function sendSize() {
    sentRoom = room;
    kernel.send("resize", { width, room: room < Infinity ? room : null });
  }

  /** The height that leaves the plot's sliders in sight in the inspector, without scrolling. */
  function measureRoom() {
    const bottom = Math.max(...[stage.element, settings[0]].map((each) => each.getBoundingClientRect().bottom));
    const used = bottom - pane.getBoundingClientRect().top + pane.scrollTop - stage.height();
    const { least, step } = PLOT_HEIGHT;
    return Math.max(Math.floor((pane.clientHeight - used - 4) / step) * step, least);
  }

  function fitPlot() {
    const view = model.get("_view");
    if (!view.kind || !pane.clientHeight || ["table", "top", "words"].includes(view.kind)) return;
    const measured = measureRoom();
    if (measured !== room) {
      room = measured;
      stage.show(view, { width, room }, isDark);
    }
    // The kernel reduces a raster to its pixels, so that no NaN or outlier falls between them.
    const drawn = view.drawing.height;
    if (room !== sentRoom && (drawn > room || drawn === sentRoom)) sendSize();
  }

  function show() {
    const view = model.get("_view");
    frame.hidden = !view.kind;
    if (!view.kind || !width) return;
    type.textContent = view.type ?? "";
    type.classList.toggle("element", "element" in view);
    for (const each of sections) each.show(view);
    stage.show(view, { width, room }, isDark);
    if (pane) requestAnimationFrame(fitPlot); // measuring now would lay the page out once more for each step
    Object.assign(el.dataset, { kind: view.kind, serial: view.serial });
    if (!el.closest(".tgx-explorer")) el.dataset.ready = ""; // there, it is the graph that says so
  }

  function readTheme() {
    const [red, green, blue] = getComputedStyle(el).color.match(/[\d.]+/g) ?? [0, 0, 0];
    isDark = Number(red) + Number(green) + Number(blue) > 384;
  }

  let paneHeight;
  // It is measured from the outside, since the frame is hidden while there is nothing to show.
  const sizes = new ResizeObserver(() => {
    const isWide = el.clientWidth >= 700;
    const measured = Math.floor(el.clientWidth - (isWide ? 284 : 0));
    if (measured <= 0 || (measured === width && pane?.clientHeight === paneHeight)) return;
    paneHeight = pane?.clientHeight;
    if (measured !== width) {
      width = measured;
      sendSize();
    }
    requestAnimationFrame(() => {
      frame.classList.toggle("wide", isWide);
      readTheme();
      show();
    });
  });
  const themes = new MutationObserver(() => {
    const wasDark = isDark;
    readTheme();
    if (isDark !== wasDark) show();
  });
  for (const each of pane ? [el, pane] : [el]) sizes.observe(each);
  themes.observe(document.body, { attributes: true });

  model.on("change:_view", () => {
    show();
    kernel.answered();
  });
  model.on("msg:custom", (answer) => {
    stage.refine(answer);
    kernel.answered();
  });
  return () => {
    sizes.disconnect();
    themes.disconnect();
    kernel.stop();
  };
}

export default { render: hosted(render) };
