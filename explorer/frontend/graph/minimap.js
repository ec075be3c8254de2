// A small map of the whole picture, shown while some of it is out of sight. A click or a drag on it moves the camera.

import { clamp, shape } from "../dom.js";
import { areaOf } from "./camera.js";

const [MAX_WIDTH, MAX_HEIGHT, MIN_SIDE] = [110, 150, 36];
const SLACK = 12; // the picture's blank margin, which may be out of sight

export class Minimap {
  element = shape("svg", { class: "minimap", preserveAspectRatio: "none", "aria-label": "Minimap" });
  #view = shape("rect", { class: "view" });
  #boxes = new Map();

  constructor(camera) {
    this.camera = camera;
    this.element.style.display = "none";
    this.element.addEventListener("pointerdown", (event) => {
      this.element.setPointerCapture(event.pointerId);
      this.#moveTo(event);
    });
    this.element.addEventListener("pointermove", (event) => this.element.hasPointerCapture(event.pointerId) && this.#moveTo(event));
  }

  /** Draws the boxes and frames of a new picture. A very long picture is squeezed, so that it keeps some width. */
  draw(svg) {
    const parts = [...(svg?.querySelectorAll(".heading, .box") ?? [])];
    const miniature = (part) => shape("rect", { class: part.matches(".box") ? "block" : "region", ...areaOf(part) });
    this.#boxes = new Map(parts.map((part) => [part.dataset.key, miniature(part)]));
    this.element.replaceChildren(...this.#boxes.values(), this.#view);
    this.element.style.display = "none";
    if (!svg) return;
    const { x, y, width, height } = svg.viewBox.baseVal;
    const scale = Math.min(MAX_WIDTH / width, MAX_HEIGHT / height);
    this.element.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    this.element.setAttribute("width", Math.max(width * scale, MIN_SIDE));
    this.element.setAttribute("height", Math.max(height * scale, MIN_SIDE));
  }

  /** Shows where the marked boxes are. `marks` maps each mark's name to keys. */
  mark(marks) {
    for (const box of this.#boxes.values()) box.removeAttribute("data-mark");
    for (const name of ["found", "selected", "current", "failed"]) {
      for (const key of marks[name] ?? []) this.#boxes.get(key)?.setAttribute("data-mark", name);
    }
  }

  /** Follows the camera. */
  update() {
    const { x, y, width, height, whole } = this.camera;
    const [left, right] = [x, x + width].map((at) => clamp(at, whole.x, whole.x + whole.width));
    const [top, bottom] = [y, y + height].map((at) => clamp(at, whole.y, whole.y + whole.height));
    const view = { x: left, y: top, width: right - left, height: bottom - top };
    for (const [name, value] of Object.entries(view)) this.#view.setAttribute(name, value);
    const showsAll = view.width >= whole.width - SLACK && view.height >= whole.height - SLACK;
    this.element.style.display = showsAll ? "none" : "";
  }

  #moveTo({ clientX, clientY }) {
    const [{ camera }, { whole }, map] = [this, this.camera, this.element.getBoundingClientRect()];
    if (!map.width) return;
    const along = (start, length, visible, share) =>
      start + (visible >= length ? length / 2 : clamp(share * length, visible / 2, length - visible / 2));
    const x = along(whole.x, whole.width, camera.width, (clientX - map.left) / map.width);
    const y = along(whole.y, whole.height, camera.height, (clientY - map.top) / map.height);
    camera.centre({ x, y, width: 0, height: 0 });
  }
}
