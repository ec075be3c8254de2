// The graph's viewport, in the widget and in the report: it shows one SVG at a time, with marks and a camera.

import { create, hasModifier } from "../dom.js";
import { areaOf, Camera, listenForGestures, OVERVIEW_SCALE, READABLE_SCALE } from "./camera.js";
import { Minimap } from "./minimap.js";
import { mark, slidingHeadings } from "./overlays.js";

/** The selector of the scopes that a click opens or closes. */
export const FOLDABLE = ".folded, .heading:not(.branch)";

export class Stage {
  isReady = false;
  #marked = [];
  #overviewScale = 1; // the scale of the first view, which may be small so as to show all of it
  #toggled = null; // the scope that the user has just opened or closed, and where on screen it was

  /**
   * `element` holds a `.viewport`, and a `.zoom` for the buttons. `onReady` is called once the viewport has a size, since
   * nothing can be measured before. `onKey` sees a key before the camera does, and returns whether it used the key.
   */
  constructor(element, { onReady, onClick, onKey = () => false }) {
    const viewport = (this.viewport = element.querySelector(".viewport"));
    const camera = (this.camera = new Camera());
    const button = (text, title, key) => create("button", { title, onclick: () => camera.press(key) }, text);
    const zoom = [button("−", "Zoom out (−)", "-"), button("+", "Zoom in (+, or Ctrl with scroll)", "+")];
    element.querySelector(".zoom").prepend(...zoom, button("Fit", "Show everything (0)", "0"));
    this.minimap = new Minimap(camera);
    viewport.after(this.minimap.element);
    viewport.classList.add("live");
    listenForGestures(viewport, camera, onClick);
    viewport.addEventListener("keydown", (event) => {
      if (!hasModifier(event) && (onKey(event) || camera.press(event.key))) event.preventDefault();
    });
    this.resizeObserver = new ResizeObserver(() => {
      this.camera.size = { width: viewport.clientWidth, height: viewport.clientHeight };
      if (!viewport.clientWidth) return;
      if (this.isReady) this.#resize();
      else onReady();
      this.isReady = true;
      element.dataset.ready = "";
    });
    this.resizeObserver.observe(viewport);
  }

  get svg() {
    return this.camera.svg;
  }

  find(key) {
    return this.viewport.querySelector(`[data-key="${key}"]`);
  }

  /** Replaces the picture. The toggled scope, or else the central box, stays where it is; returns whether it could. */
  show(svg) {
    const anchor = this.#toggled ?? (this.svg && this.#placeOf(this.centralBox()));
    this.viewport.replaceChildren(svg ?? "");
    const slideHeadings = svg && slidingHeadings(svg);
    this.minimap.draw(svg);
    this.camera.attach(svg, (left) => {
      slideHeadings(left);
      this.minimap.update();
    });
    const { camera } = this;
    const hasOutgrownOverview = svg && camera.scale === this.#overviewScale && camera.scaleToFit(camera.whole) < 0.9 * camera.scale;
    if (hasOutgrownOverview) camera.scale = Math.max(camera.scale, READABLE_SCALE);
    const element = anchor && (this.find(anchor.key) ?? this.find(anchor.instance));
    if (element) this.#keepInPlace(element, anchor);
    if (anchor?.instance) this.#showInstance(this.find(anchor.instance));
    this.#toggled = null;
    return Boolean(element);
  }

  /** Notes that the next picture opens or closes this scope, or shows the instance with the key `instance`. */
  willToggle(element, instance) {
    this.#toggled = { ...this.#placeOf(element), instance };
  }

  /** `marks` maps each CSS class to the keys of the boxes that get it. Earlier marks are removed. */
  mark(marks) {
    for (const [element, style] of this.#marked) element.classList.remove(style);
    this.#marked = this.svg ? mark(this.svg, marks) : [];
    this.minimap.mark(marks);
  }

  /** Brings a box or an open scope into sight. The key "root" stands for the start of the picture. */
  focus(key) {
    if (!this.camera.size.width || !this.svg) return;
    const [{ camera }, element] = [this, this.find(key)];
    if (key === "root") {
      camera.scale = 1;
      camera.present(camera.whole, OVERVIEW_SCALE);
      this.#overviewScale = camera.scale;
    } else if (element?.matches(".heading")) camera.present(areaOf(element));
    else if (element) camera.reveal(areaOf(element));
  }

  /** The box nearest to the middle of the view, which the user is most likely looking at. */
  centralBox() {
    const { camera } = this;
    const [x, y] = [camera.x + camera.width / 2, camera.y + camera.height / 2];
    const boxes = [...this.viewport.querySelectorAll(".box")];
    const distances = boxes.map(areaOf).map((area) => Math.hypot(area.x + area.width / 2 - x, area.y - y));
    return boxes[distances.indexOf(Math.min(...distances))];
  }

  /** A repeat's buttons stay under the pointer, unless the chosen instance would then be out of sight. */
  #showInstance(element) {
    if (element && !this.camera.shows(areaOf(element))) this.camera.present(areaOf(element));
  }

  #resize() {
    const selected = this.viewport.querySelector(".box.selected");
    const wasInSight = selected && this.camera.shows(areaOf(selected));
    this.camera.resize();
    if (wasInSight) this.camera.reveal(areaOf(selected)); // as when a tab opens below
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
