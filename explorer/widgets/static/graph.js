// Shows the SVG that the kernel draws, and tells the kernel what is clicked.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const FOLDABLE = ".folded, .heading:not(.branch)";
const PAN_STEP = 80;
const ZOOM_STEP = 1.25;

/** For each of the kernel's traits, what puts it on the picture. */
const DRESSINGS = { badges: writeBadges, _colours: paint, _options: addStops, _fact_texts: rewriteFacts };

const FRAME = `
  <div class="bar"></div>
  <div class="stage">
    <div class="viewport" tabindex="0" role="application"
      aria-label="The graph. Arrow keys move between nodes, and Enter opens or closes a scope."></div>
    <div class="problem" role="alert"></div>
    <div class="zoom">
      <button title="Zoom out (−)">−</button>
      <button title="Zoom in (+, or Ctrl with scroll)">+</button>
      <button title="Show everything (0)">Fit</button>
      <button title="Full screen (Z)" aria-label="Full screen" data-shortcut="z"><i></i></button>
    </div>
  </div>
  <div class="legend"></div>`;

class Stage {
  isReady = false;
  #marked = [];
  #toggled = null; // the group that the user has just opened or closed, and where on screen it was

  constructor(viewport, model) {
    this.viewport = viewport;
    this.model = model;
    this.camera = new Camera(viewport);
  }

  get svg() {
    return this.camera.svg;
  }

  /** Nothing can be measured until the output is on the page, so the first drawing waits for a size. */
  resize() {
    if (this.isReady) {
      const selected = this.viewport.querySelector(".box.selected");
      const wasInSight = selected && this.camera.shows(areaOf(selected));
      this.camera.resize();
      if (wasInSight) this.camera.reveal(areaOf(selected)); // as when a tab opens below
    } else {
      this.draw();
      this.#showStart();
      this.focus();
      this.isReady = true;
    }
  }

  draw() {
    const anchor = this.#toggled ?? this.#placeOf(this.#central());
    this.viewport.innerHTML = this.model.get("svg");
    const svg = this.viewport.querySelector("svg");
    this.camera.attach(svg, svg && slidingHeadings(svg));
    this.mark();
    for (const trait of Object.keys(DRESSINGS)) this.dress(trait);
    const element = anchor && this.#find(anchor.key);
    if (element) this.#keepInPlace(element, anchor);
    else if (this.isReady) this.focus();
    this.#toggled = null;
  }

  mark() {
    for (const [element, style] of this.#marked) element.classList.remove(style);
    this.#marked = this.svg ? mark(this.svg, this.model.get("marks")) : [];
  }

  dress(trait) {
    if (this.svg) DRESSINGS[trait](this.svg, this.model.get(trait));
  }

  /** Looks where the kernel last asked. */
  focus() {
    if (!this.viewport.clientWidth) return;
    const { key } = this.model.get("_focus");
    const element = this.#find(key);
    if (key === "root") this.#showStart();
    else if (element?.matches(".heading")) this.camera.present(areaOf(element));
    else if (element) this.camera.reveal(areaOf(element));
  }

  click(target) {
    const element = target.closest("[data-key]");
    const action = target.matches(".stop") ? "breakpoint" : "select";
    if (element?.matches(FOLDABLE)) this.#toggle(element);
    else this.model.send({ action, key: element?.dataset.key ?? null });
  }

  /** Gives whether the key means anything here. */
  press({ key, shiftKey }) {
    const selected = this.viewport.querySelector(".box.selected, .heading.selected");
    const direction = DIRECTIONS[key];
    if (direction && shiftKey) this.camera.pan(direction[0] * PAN_STEP, direction[1] * PAN_STEP);
    else if (direction) this.#walkTo(selected ? neighbour(this.svg, selected, direction) : this.#central());
    else if (key === "Enter" && !shiftKey && selected?.matches(FOLDABLE)) this.#toggle(selected);
    else if (key === "+" || key === "=") this.camera.zoom(ZOOM_STEP);
    else if (key === "-") this.camera.zoom(1 / ZOOM_STEP);
    else if (key === "0") this.camera.fit();
    else return false;
    return true;
  }

  #find(key) {
    return this.viewport.querySelector(`[data-key="${key}"]`);
  }

  #walkTo(box) {
    if (!box) return;
    this.camera.reveal(areaOf(box));
    this.model.send({ action: "select", key: box.dataset.key });
  }

  #toggle(element) {
    this.#toggled = this.#placeOf(element);
    this.model.send({ action: "toggle", key: element.dataset.key });
  }

  #showStart() {
    this.camera.scale = 1;
    if (this.svg) this.camera.present(this.camera.whole);
  }

  /** What the user is most likely looking at, which should stay still when all else moves. */
  #central() {
    const { camera } = this;
    const [x, y] = [camera.x + camera.width / 2, camera.y + camera.height / 2];
    const boxes = [...this.viewport.querySelectorAll(".box")];
    const distances = boxes.map(areaOf).map((area) => Math.hypot(area.x + area.width / 2 - x, area.y - y));
    return boxes[distances.indexOf(Math.min(...distances))];
  }

  #placeOf(element) {
    if (!element) return null;
    const [{ camera }, { x, y, width }] = [this, areaOf(element)];
    const [left, top] = [x + width / 2 - camera.x, y - camera.y].map((distance) => distance * camera.scale);
    return { key: element.dataset.key, left, top };
  }

  #keepInPlace(element, { left, top }) {
    const [{ camera }, area] = [this, areaOf(element)];
    camera.x = area.x + area.width / 2 - left / camera.scale;
    camera.y = area.y - top / camera.scale;
    if (!this.#toggled) camera.apply();
    else if (area.width > camera.width || area.height > camera.height) camera.present(area);
    else camera.reveal(area);
  }
}

function listenToCorner(el, camera) {
  const [zoomOut, zoomIn, fit, fill] = el.querySelectorAll(".zoom button");
  zoomOut.onclick = () => camera.zoom(1 / ZOOM_STEP);
  zoomIn.onclick = () => camera.zoom(ZOOM_STEP);
  fit.onclick = () => camera.fit();
  fill.hidden = !document.fullscreenEnabled;
  fill.onclick = () => {
    if (document.fullscreenElement) document.exitFullscreen();
    else if (!fill.hidden) (el.closest(".tgx-explorer") ?? el).requestFullscreen();
  };
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-graph");
  el.dataset.lmSuppressShortcuts = "true";
  el.innerHTML = FRAME;
  const viewport = el.querySelector(".viewport");
  const stage = new Stage(viewport, model);
  showBar(el.querySelector(".bar"), model);
  listenToCorner(el, stage.camera);
  listenForGestures(viewport, stage.camera, (target) => stage.click(target));
  viewport.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && stage.press(event)) event.preventDefault();
  });

  follow(model, "problem", (problem) => (el.querySelector(".problem").textContent = problem));
  follow(model, "_colours", ({ legend }) => (el.querySelector(".legend").innerHTML = legend));
  model.on("change:svg", () => stage.draw());
  model.on("change:marks", () => stage.mark());
  for (const trait of Object.keys(DRESSINGS)) model.on(`change:${trait}`, () => stage.dress(trait));
  model.on("change:_focus", () => queueMicrotask(() => stage.focus())); // after a new picture in the same message

  const resizing = new ResizeObserver(() => {
    if (!viewport.clientWidth) return;
    stage.resize();
    el.setAttribute("data-ready", "");
  });
  resizing.observe(viewport);
  return () => resizing.disconnect();
}

export default { render };
