// Shows the SVG that the kernel draws. Marks and colours are put on here, with no new layout.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const FOLDABLE = ".folded, .heading:not(.branch)";
const PAN_STEP = 80;

function addShape(parent, name, attributes) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

/** A folded scope also gets a bar along its foot, with the share of its nodes that has each colour. */
function paint(svg, { palette, tints }) {
  svg.classList.toggle("coloured", Boolean(tints));
  for (const bar of svg.querySelectorAll(".mix")) bar.remove();
  for (const box of svg.querySelectorAll(".box")) {
    const tint = tints?.[box.dataset.key];
    box.style.setProperty("--tint", tint ? palette[tint.place] : "");
    const { width, height } = areaOf(box);
    let x = 4;
    for (const [place, share] of tint?.mix ?? []) {
      const length = 3 + share * (width - 8 - 3 * tint.mix.length); // one node in a thousand still shows
      addShape(box, "rect", { class: "mix", x, y: height - 4, width: length, height: 3, fill: palette[place] });
      x += length;
    }
  }
}

function rewriteFacts(svg, texts) {
  for (const row of svg.querySelectorAll("[data-fact]")) {
    row.dataset.own ??= row.textContent;
    const text = texts[row.dataset.fact] ?? row.dataset.own;
    if (text === row.textContent) continue;
    row.textContent = text;
    row.removeAttribute("textLength");
    const room = areaOf(row.parentNode).width - 12;
    if (row.getComputedTextLength() > room) row.setAttribute("textLength", room);
    row.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-graph");
  el.dataset.lmSuppressShortcuts = "true";
  el.innerHTML = `
    <div class="bar"></div>
    <div class="stage">
      <div class="viewport" tabindex="0" role="application"
        aria-label="The graph. Arrow keys move between nodes, and Enter opens or closes a scope."></div>
      <div class="problem" role="alert"></div>
      <div class="zoom">
        <button title="Zoom out (−)">−</button>
        <button title="Zoom in (+, or Ctrl with scroll)">+</button>
        <button title="Show everything (0)">Fit</button>
      </div>
    </div>
    <div class="legend"></div>`;
  showBar(el.querySelector(".bar"), model);
  const viewport = el.querySelector(".viewport");
  const camera = new Camera(viewport);
  const find = (key) => viewport.querySelector(`[data-key="${key}"]`);
  let toggled = null; // the group that the user has just opened or closed, and where on screen it was
  let marked = [];

  function draw() {
    const anchor = toggled ?? placeOf(central());
    viewport.innerHTML = model.get("svg");
    camera.attach(viewport.querySelector("svg"));
    marked = [];
    [mark, colour, addStops, showFacts].forEach((dress) => dress());
    const element = anchor && find(anchor.key);
    if (element) keepInPlace(element, anchor);
    else if (el.hasAttribute("data-ready")) focus();
    toggled = null;
  }

  /** What the user is most likely looking at, which should stay still when all else moves. */
  function central() {
    const [x, y] = [camera.x + camera.width / 2, camera.y + camera.height / 2];
    const boxes = [...viewport.querySelectorAll(".box")];
    const distances = boxes.map(areaOf).map((area) => Math.hypot(area.x + area.width / 2 - x, area.y - y));
    return boxes[distances.indexOf(Math.min(...distances))];
  }

  function placeOf(element) {
    if (!element) return null;
    const { x, y, width } = areaOf(element);
    return { key: element.dataset.key, left: (x + width / 2 - camera.x) * camera.scale, top: (y - camera.y) * camera.scale };
  }

  function keepInPlace(element, { left, top }) {
    const area = areaOf(element);
    camera.x = area.x + area.width / 2 - left / camera.scale;
    camera.y = area.y - top / camera.scale;
    if (!toggled) camera.apply();
    else if (area.width > camera.width || area.height > camera.height) camera.present(area, topmostBox(camera.svg, area));
    else camera.reveal(area);
  }

  function mark() {
    for (const [element, style] of marked) element.classList.remove(style);
    marked = Object.entries(model.get("marks")).flatMap(([style, keys]) =>
      keys.flatMap((key) => {
        const arrows = style === "selected" ? `, [data-source="${key}"], [data-target="${key}"]` : "";
        return [...viewport.querySelectorAll(`[data-key="${key}"]${arrows}`)].map((element) => [element, style]);
      }),
    );
    for (const [element, style] of marked) element.classList.add(style);
    for (const badge of viewport.querySelectorAll(".badge")) {
      badge.textContent = model.get("badges")[badge.parentNode.dataset.key] ?? "";
    }
  }

  function colour() {
    el.querySelector(".legend").innerHTML = model.get("_colours").legend;
    if (camera.svg) paint(camera.svg, model.get("_colours"));
  }

  function addStops() {
    if (!model.get("_options").breaks) return;
    for (const box of viewport.querySelectorAll(".box:not(.port):not(:has(.stop))")) {
      const stop = addShape(box, "circle", { class: "stop", cx: -2, cy: 10.5, r: 5 });
      addShape(stop, "title", {}).textContent = box.matches(".node") ? "Breakpoint (B)" : "It has a breakpoint inside";
    }
  }

  function showFacts() {
    if (camera.svg) rewriteFacts(camera.svg, model.get("_fact_texts"));
  }

  function showStart() {
    camera.scale = 1;
    if (camera.svg) camera.present(camera.whole, topmostBox(camera.svg, camera.whole));
  }

  function focus() {
    if (!viewport.clientWidth) return;
    const { key } = model.get("_focus");
    const element = find(key);
    if (key === "root") showStart();
    else if (element?.matches(".heading")) camera.present(areaOf(element), topmostBox(camera.svg, areaOf(element)));
    else if (element) camera.reveal(areaOf(element));
  }

  /** What was selected and in sight stays so, as when a tab opens below. */
  function resize() {
    const selected = viewport.querySelector(".box.selected");
    const wasInSight = selected && camera.shows(areaOf(selected));
    camera.resize();
    if (wasInSight) camera.reveal(areaOf(selected));
  }

  function showProblem() {
    el.querySelector(".problem").textContent = model.get("problem");
  }

  function toggle(element) {
    toggled = placeOf(element);
    model.send({ action: "toggle", key: element.dataset.key });
  }

  function onKey({ key, shiftKey }) {
    const selected = viewport.querySelector(".box.selected, .heading.selected");
    const direction = DIRECTIONS[key];
    if (direction && shiftKey) camera.pan(direction[0] * PAN_STEP, direction[1] * PAN_STEP);
    else if (direction) {
      const next = selected ? neighbour(camera.svg, selected, direction) : central();
      if (next) camera.reveal(areaOf(next)), model.send({ action: "select", key: next.dataset.key });
    } else if (key === "Enter" && !shiftKey && selected?.matches(FOLDABLE)) toggle(selected);
    else if (key === "+" || key === "=") camera.zoom(1.25);
    else if (key === "-") camera.zoom(0.8);
    else if (key === "0") camera.fit();
    else return false;
    return true;
  }

  listenForGestures(viewport, camera, (target) => {
    const element = target.closest("[data-key]");
    if (element?.matches(FOLDABLE)) toggle(element);
    else model.send({ action: target.matches(".stop") ? "breakpoint" : "select", key: element?.dataset.key ?? null });
  });
  viewport.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && onKey(event)) event.preventDefault();
  });
  const [zoomOut, zoomIn, fit] = el.querySelectorAll(".zoom button");
  zoomOut.onclick = () => camera.zoom(0.8);
  zoomIn.onclick = () => camera.zoom(1.25);
  fit.onclick = () => camera.fit();

  // Nothing can be measured until the output is on the page, so the first drawing waits for a size.
  const resizing = new ResizeObserver(() => {
    if (!viewport.clientWidth) return;
    if (el.hasAttribute("data-ready")) return resize();
    draw();
    showStart();
    focus();
    el.setAttribute("data-ready", "");
  });
  resizing.observe(viewport);
  showProblem();
  model.on("change:svg", draw);
  model.on("change:marks", mark);
  model.on("change:badges", mark);
  model.on("change:_colours", colour);
  model.on("change:_options", addStops);
  model.on("change:_fact_texts", showFacts);
  model.on("change:problem", showProblem);
  model.on("change:_focus", () => queueMicrotask(focus)); // after the new picture, if one comes in the same message
  return () => resizing.disconnect();
}

export default { render };
