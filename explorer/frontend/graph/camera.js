// Panning and zooming, and where things are in the picture.

import { ARROWS, clamp, focusedIn } from "../dom.js";

const MIN_SCALE = 0.02;
const MAX_SCALE = 3;
export const READABLE_SCALE = 0.8;
/** The first view may be this small if it then shows the whole model. Titles can still be read. */
export const OVERVIEW_SCALE = 0.55;
const MARGIN = 24;
const DRAG_THRESHOLD = 4;
const PAN_STEP = 80;
const ZOOM_STEP = 1.25;

/** Which part of the picture is on screen: `x` and `y` are the picture's point at the top left of the viewport. */
export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  /** The viewport's size in pixels. It is kept here because asking the element would lay out the page at each move. */
  size = { width: 0, height: 0 };

  /** `onMove` is called with the left edge of the view whenever the camera moves. */
  attach(svg, onMove) {
    this.svg = svg;
    this.onMove = onMove;
    const { x, y, width, height } = svg?.viewBox.baseVal ?? {}; // unlike a measurement, right in a hidden tab too
    this.whole = { x, y, width, height };
    this.apply();
  }

  get width() {
    return this.size.width / this.scale;
  }

  get height() {
    return this.size.height / this.scale;
  }

  apply() {
    if (!this.svg || !this.size.width) return;
    const keep = 2 * MARGIN; // the picture can never be lost off an edge
    this.x = clamp(this.x, keep - this.width, this.whole.width - keep);
    this.y = clamp(this.y, keep - this.height, this.whole.height - keep);
    this.svg.setAttribute("viewBox", `${this.x} ${this.y} ${this.width} ${this.height}`);
    this.onMove(this.x);
  }

  shows({ x, y }) {
    const view = this.svg.viewBox.baseVal;
    return x >= view.x && x < view.x + view.width && y >= view.y && y < view.y + view.height;
  }

  /** Keeps the middle of the view where it was. */
  resize() {
    if (this.svg) this.x += (this.svg.viewBox.baseVal.width - this.width) / 2;
    this.apply();
  }

  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
    this.apply();
  }

  zoom(factor, left = this.size.width / 2, top = this.size.height / 2) {
    const scale = clamp(this.scale * factor, MIN_SCALE, MAX_SCALE);
    this.x += left / this.scale - left / scale;
    this.y += top / this.scale - top / scale;
    this.scale = scale;
    this.apply();
  }

  /** Pans or zooms for a key, and returns whether the key is one of the camera's. */
  press(key) {
    if (ARROWS[key]) this.pan(...ARROWS[key].map((step) => step * PAN_STEP));
    else if (key === "+" || key === "=") this.zoom(ZOOM_STEP);
    else if (key === "-") this.zoom(1 / ZOOM_STEP);
    else if (key === "0") this.fit();
    else return false;
    return true;
  }

  scaleToFit({ width, height }) {
    return Math.min(this.size.width / width, this.size.height / height, 1);
  }

  fit() {
    if (!this.svg) return;
    this.scale = this.scaleToFit(this.whole);
    this.centre(this.whole);
  }

  centre(area) {
    this.x = area.x + (area.width - this.width) / 2;
    this.y = area.y + (area.height - this.height) / 2;
    this.apply();
  }

  /** Shows as much of `area` as can be read: all of it, or else its top, around its first box. */
  present(area, leastScale = READABLE_SCALE) {
    const fits = this.scaleToFit(area) >= leastScale;
    const across = this.size.width / (area.width + MARGIN);
    this.scale = Math.min(this.scale, fits ? this.scaleToFit(area) : Math.max(across, READABLE_SCALE));
    this.centre(area);
    if (area.height > this.height) this.y = area.y - MARGIN / 2;
    if (area.width > this.width) {
      const first = topmostBox(this.svg, area);
      this.x = clamp(first.x + (first.width - this.width) / 2, area.x - MARGIN, area.x + area.width - this.width);
    }
    this.apply();
  }

  /** Moves only along an axis on which `area` is out of sight. */
  reveal(area) {
    if (area.x < this.x || area.x + area.width > this.x + this.width) this.x = area.x + (area.width - this.width) / 2;
    const isOutOfSight = area.y < this.y || area.y + area.height > this.y + this.height - MARGIN;
    if (isOutOfSight) this.y = area.y + (area.height - this.height) / 2;
    if (isOutOfSight || this.whole.height > this.height) {
      const lowest = this.whole.y + this.whole.height + MARGIN - this.height;
      this.y = Math.max(Math.min(this.y, lowest), this.whole.y); // show no blank space beyond either end
    }
    this.apply();
  }
}

/** The rectangle of a box or a frame's heading, in the picture's coordinates; for a heading, the whole frame's. */
export function areaOf(element) {
  const frame = element.ownerSVGElement.querySelector(`[data-frame="${element.dataset.key}"]`);
  const { width, height } = frame ?? element.querySelector(".edge");
  const { e: x, f: y } = element.transform.baseVal[0].matrix;
  return { x, y, width: width.baseVal.value, height: height.baseVal.value };
}

function topmostBox(svg, area) {
  const within = [...svg.querySelectorAll(".box")]
    .map(areaOf)
    .filter(({ x, y }) => x >= area.x && x < area.x + area.width && y >= area.y);
  return within.reduce((top, box) => (box.y < top.y ? box : top), within[0] ?? area);
}

/** Dragging and the wheel move the camera. `onClick` is called with the target of a click that is no drag. */
export function listenForGestures(viewport, camera, onClick) {
  let drag = null;
  viewport.addEventListener("pointerdown", (event) => {
    if (event.button === 0) drag = { x: event.clientX, y: event.clientY, moved: false };
  });
  viewport.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return;
    const [right, down] = [drag.x - event.clientX, drag.y - event.clientY];
    if (!drag.moved && Math.hypot(right, down) < DRAG_THRESHOLD) return;
    viewport.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, y: event.clientY, moved: true };
    camera.pan(right, down);
  });
  viewport.addEventListener("click", (event) => {
    // The second click of a double click would land on whatever the first one moved there.
    if (!drag?.moved && event.detail < 2) onClick(event.target);
    drag = null;
  });
  const onWheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey; // as a pinch does too
    if (!zooms && focusedIn(viewport) !== viewport) return; // the page scrolls until the graph is clicked
    event.preventDefault();
    const { left, top } = viewport.getBoundingClientRect();
    if (zooms) camera.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 200), event.clientX - left, event.clientY - top);
    else camera.pan(event.deltaX, event.deltaY);
  };
  viewport.addEventListener("wheel", onWheel, { passive: false });
}
