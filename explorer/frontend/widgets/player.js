// The replay's buttons, keys and slider. It sets `step`, and the kernel shows that step.

import { clamp, hasModifier } from "../dom.js";

const STEP_MILLISECONDS = 1600;
const FIELDS = "select, [type='search']";
const PRESSED_BY_SPACE = "[type='checkbox'], button:not([data-move])";
const ICONS = {
  first: "M3 3h2v10H3zM13 3v10L6 8z",
  back: "M10 2.5 4.5 8l5.5 5.5 1.4-1.4L7.3 8l4.1-4.1z",
  play: "M4 2.5v11L13 8z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
  next: "M6 2.5 11.5 8 6 13.5l-1.4-1.4L8.7 8 4.6 3.9z",
  last: "M11 3h2v10h-2zM3 3v10l7-5z",
};

const icon = (name) => `<svg viewBox="0 0 16 16" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`;
const button = (name, title) => `<button data-move="${name}" title="${title}" aria-label="${title}">${icon(name)}</button>`;

function render({ model, el, signal }) {
  el.classList.add("tgx", "tgx-player");
  const root = el.closest(".tgx-replay");
  root.dataset.lmSuppressShortcuts = "true";
  root.tabIndex = -1; // a click anywhere inside gives it the keys
  const last = model.get("last");
  const landmarks = model.get("landmarks");
  el.innerHTML = `
    ${button("first", "To the start (Home)")} ${button("back", "One step back (←)")} ${button("play", "Play (Space)")}
    ${button("next", "One step on (→)")} ${button("last", "To the fixed point (End)")}
    <div class="track">
      <div class="landmarks">${landmarks
        .map(([step, tone]) => `<i class="${tone}" data-step="${step}" title="Step ${step}: ${tone}" style="left: ${(100 * step) / last}%"></i>`)
        .join("")}</div>
      <input type="range" min="0" max="${last}" aria-label="Step">
    </div>
    <output style="min-width: ${2 * String(last).length + 3}ch"></output>
    <select aria-label="Speed" title="Speed">${[1, 4, 16].map((speed) => `<option value="${speed}">${speed}×</option>`).join("")}</select>
    <label title="Open the scopes around each step" ${model.get("can_follow") ? "" : "hidden"}><input type="checkbox"> Follow into scopes</label>`;
  const [slider, follow] = el.querySelectorAll("input");
  const [play, speed] = [el.querySelector("[data-move=play]"), el.querySelector("select")];
  const step = () => model.get("step");
  let timer = null;

  function set(name, value) {
    model.set(name, value);
    model.save_changes();
  }

  function go(to) {
    pause();
    set("step", clamp(to, 0, last));
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    show();
  }

  /** Playing pauses at the end, and at each conflict. */
  function advance() {
    timer = setTimeout(advance, STEP_MILLISECONDS / speed.value);
    set("step", step() === last ? 0 : step() + 1);
    if (step() === last || landmarks.some(([at, tone]) => at === step() && tone === "conflict")) pause();
  }

  function show() {
    slider.value = step();
    follow.checked = model.get("follows");
    el.querySelector("output").textContent = `${step()} / ${last}`;
    play.title = play.ariaLabel = timer ? "Pause (Space)" : "Play (Space)";
    play.querySelector("path").setAttribute("d", ICONS[timer ? "pause" : "play"]);
  }

  const moves = {
    first: () => go(0),
    back: () => go(step() - 1),
    play: () => (timer ? pause() : advance()),
    next: () => go(step() + 1),
    last: () => go(last),
    earlierLandmark: () => go(landmarks.findLast(([at]) => at < step())?.[0] ?? 0),
    laterLandmark: () => go(landmarks.find(([at]) => at > step())?.[0] ?? last),
  };
  const keys = { Home: moves.first, ArrowLeft: moves.back, " ": moves.play, ArrowRight: moves.next, End: moves.last };
  const shiftedKeys = { ArrowLeft: moves.earlierLandmark, ArrowRight: moves.laterLandmark };

  el.addEventListener("click", ({ target }) => {
    if (target.dataset.step) go(Number(target.dataset.step));
    else moves[target.closest("[data-move]")?.dataset.move]?.();
  });
  function onKey(event) {
    const move = (event.shiftKey ? shiftedKeys : keys)[event.key];
    const isTaken = event.target.matches(event.key === " " ? `${FIELDS}, ${PRESSED_BY_SPACE}` : FIELDS);
    if (!move || isTaken || hasModifier(event)) return;
    event.preventDefault();
    event.stopPropagation();
    move();
  }
  root.addEventListener("keydown", onKey, { capture: true, signal }); // before the graph, which also uses the arrows
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  follow.addEventListener("change", () => set("follows", follow.checked));
  model.on("change:step", show);
  model.on("change:follows", show);
  show();
  return () => clearTimeout(timer);
}

export default { render };
