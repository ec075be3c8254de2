// A row for a session's calls and for each loop: a slider over the iterations, drawn on the band that the kernel sends.

import { clamp, counted, create, numeral } from "../dom.js";
import { follow, keepingFocus } from "./patch.js";

const PLAY_INTERVAL_MS = 150;
const MAX_TICKS = 120;

const rowMarkup = (unit) => `
  <div class="label"><span><b></b> <span></span></span><small></small></div>
  <button class="turn" aria-label="Previous ${unit}" title="Previous ${unit} ([)" data-shortcut="[">‹</button>
  <div class="track" role="slider" tabindex="0" aria-valuemin="0" data-lm-suppress-shortcuts="true">
    <div class="band"></div><div class="cursor"></div>
  </div>
  <button class="turn" aria-label="Next ${unit}" title="Next ${unit} (])" data-shortcut="]">›</button>
  <button class="turn play" aria-label="Play the ${unit}s" title="Play the ${unit}s"></button>
  <div class="label figures"><span class="count"></span><small></small></div>`;

function positionText({ iteration, inside, number, is_final, unit, made }) {
  if (unit === "call") return iteration < made ? `${numeral(iteration)} of 0–${numeral(made - 1)}` : `${numeral(iteration)} (next)`;
  // A TensorFlow loop tests its condition once more than it runs its body.
  if (inside && iteration >= number) return `leaving after ${numeral(number)}`;
  if (inside) return `${numeral(iteration)} of 0–${numeral(number - 1)}${is_final ? "" : "…"}`;
  if (!number) return is_final ? "does not run" : "not reached";
  return `${is_final ? "" : "at least "}${counted(number, "iteration")}`;
}

class LoopRow {
  element;
  #loop;
  #slide;
  #timer;

  constructor(slide, unit = "iteration") {
    this.element = create("div", { className: `tgx-loop tgx-${unit}s`, innerHTML: rowMarkup(unit) });
    this.#slide = slide;
    const [previous, next, play] = this.element.querySelectorAll(".turn");
    previous.onclick = () => this.#step(-1);
    next.onclick = () => this.#step(1);
    play.onclick = () => this.#playOrPause();
    this.#listenToTrack(this.#part(".track"));
  }

  get isPlaying() {
    return this.#part(".play").ariaPressed === "true";
  }

  set isPlaying(plays) {
    this.#part(".play").ariaPressed = String(plays);
    clearTimeout(this.#timer);
  }

  /** Playing asks for an iteration only when the one before is on show, however slow that is. */
  follow(loop) {
    const isWhereItWent = this.#loop?.iteration === loop.iteration;
    this.#draw(loop);
    this.isPlaying = this.isPlaying && isWhereItWent && loop.iteration < loop.number - 1;
    if (this.isPlaying) this.#timer = setTimeout(() => this.#go(loop.iteration + 1), PLAY_INTERVAL_MS);
  }

  showBand({ svg = "", name = "", range = "" } = {}) {
    this.#part(".band").innerHTML = svg;
    this.#part(".label small").textContent = name;
    this.#part(".figures small").textContent = range;
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  #draw(loop) {
    const { kind, name, iteration, inside, number, unit } = (this.#loop = loop);
    const track = this.#part(".track");
    this.#part("b").textContent = kind;
    this.#part(".label span span").textContent = this.#part(".label").title = name;
    this.#part(".count").textContent = positionText(loop);
    this.element.classList.toggle("tgx-idle", !inside);
    this.element.classList.toggle("tgx-leaving", iteration >= number);
    Object.assign(track, { ariaLabel: unit === "call" ? "Call of the session" : `Iteration of ${name}`, ariaValueNow: iteration, ariaValueMax: number - 1 });
    track.style.setProperty("--place", iteration / number);
    track.style.setProperty("--width", 1 / number);
    track.classList.toggle("ticked", number > 1 && number <= MAX_TICKS);
  }

  /** From outside the loop, a step enters it at the nearest iteration. It may also go one past those that are known. */
  #step(by) {
    const { iteration, inside, number, is_final } = this.#loop;
    const wanted = inside ? iteration + by : iteration;
    if (wanted === number && !is_final) this.#loop = { ...this.#loop, number: number + 1 };
    this.#go(wanted);
  }

  #go(wanted) {
    const { key, number, inside, iteration: now } = this.#loop;
    const iteration = clamp(wanted, 0, Math.max(number - 1, now));
    if (!number || (inside && iteration === now)) return;
    this.#draw({ ...this.#loop, iteration, inside: true });
    this.#slide(key, iteration);
  }

  #playOrPause() {
    const { inside, iteration, number } = this.#loop;
    this.isPlaying = !this.isPlaying && number > 1;
    if (this.isPlaying) this.#go(inside && iteration < number - 1 ? iteration + 1 : 0);
  }

  #listenToTrack(track) {
    track.onpointerdown = (event) => {
      track.setPointerCapture(event.pointerId);
      track.onpointermove(event);
    };
    track.onpointermove = ({ pointerId, clientX }) => {
      if (!track.hasPointerCapture(pointerId)) return;
      const { left, width } = track.getBoundingClientRect();
      this.isPlaying = false;
      this.#go(Math.floor(((clientX - left) / width) * this.#loop.number));
    };
    track.onkeydown = (event) => {
      const leap = Math.ceil(this.#loop.number / 10);
      const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -leap, PageDown: leap, Home: -Infinity, End: Infinity };
      if (!moves[event.key]) return;
      event.preventDefault();
      if (event.key.startsWith("Arrow")) this.#step(moves[event.key]);
      else this.#go(this.#loop.iteration + moves[event.key]);
    };
  }
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-timeline");
  const note = el.appendChild(create("small"));
  const rows = new Map();
  let asked = 0;

  function slide(key, iteration) {
    asked = Math.max(asked, model.get("_answered")) + 1;
    model.send({ action: "slide", key, iteration, number: asked });
  }

  function show() {
    if (model.get("_answered") < asked) return; // the pointer has moved on since
    const loops = model.get("rows");
    if (loops.length !== rows.size || loops.some(({ key }) => !rows.has(key))) arrange(loops);
    for (const loop of loops) rows.get(loop.key).follow(loop);
  }

  function arrange(loops) {
    for (const [key, row] of rows) {
      if (loops.some((loop) => loop.key === key)) continue;
      row.isPlaying = false;
      keepingFocus(el, () => row.element.remove());
      rows.delete(key);
    }
    // Only new rows are inserted, so those that stay keep the focus.
    loops.forEach(({ key, unit }, at) => {
      if (rows.has(key)) return;
      rows.set(key, new LoopRow(slide, unit));
      el.children[at].before(rows.get(key).element);
    });
    showBands();
  }

  function showBands() {
    for (const [key, row] of rows) row.showBand(model.get("bands")[key]);
  }

  function showNote() {
    note.textContent = model.get("activity") || model.get("note");
  }

  follow(model, "rows", show);
  follow(model, "_answered", show);
  follow(model, "bands", showBands);
  follow(model, "note", showNote);
  follow(model, "activity", showNote);
  return () => {
    for (const row of rows.values()) row.isPlaying = false;
  };
}

export default { render };
