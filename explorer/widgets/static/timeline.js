// A row for each loop: a slider over its iterations, drawn on the band that the kernel sends.

const PLAY_PAUSE = 150;
const MOST_TICKS = 120;

const numeral = (number) => number.toLocaleString("en");

function createRow(slide) {
  const element = document.createElement("div");
  element.className = "tgx-loop";
  element.innerHTML = `
    <div class="label"><span><b></b> <span></span></span><small></small></div>
    <button class="turn" aria-label="Previous iteration" title="Previous iteration ([)" data-shortcut="[">‹</button>
    <div class="track" role="slider" tabindex="0" aria-valuemin="0" data-lm-suppress-shortcuts="true">
      <div class="band"></div><div class="cursor"></div>
    </div>
    <button class="turn" aria-label="Next iteration" title="Next iteration (])" data-shortcut="]">›</button>
    <button class="turn play" aria-label="Play the iterations" title="Play the iterations"></button>
    <div class="label figures"><span class="count"></span><small></small></div>`;
  const part = (selector) => element.querySelector(selector);
  const [track, play] = [part(".track"), part(".play")];
  let row, timer;

  function draw() {
    const { kind, name, iteration, inside, number, is_final } = row;
    part("b").textContent = kind;
    part(".label span span").textContent = name;
    const total = `${is_final ? "" : "at least "}${numeral(number)}`;
    const span = `0–${numeral(number - 1)}${is_final ? "" : "…"}`;
    const idle = number ? `${total} iteration${number === 1 ? "" : "s"}` : is_final ? "does not run" : "not reached";
    const place = iteration < number ? `${numeral(iteration)} of ${span}` : `${numeral(iteration)}: the last test`;
    part(".count").textContent = inside ? place : idle;
    element.classList.toggle("tgx-idle", !inside);
    Object.assign(track, { ariaLabel: `Iteration of ${name}`, ariaValueNow: iteration, ariaValueMax: number - 1 });
    track.style.setProperty("--place", Math.min(iteration, number - 1) / number);
    track.style.setProperty("--width", 1 / number);
    track.classList.toggle("ticked", number <= MOST_TICKS);
  }

  function go(wanted) {
    const iteration = Math.min(Math.max(wanted, 0), row.number - 1);
    if (!row.number || (row.inside && iteration === row.iteration)) return;
    row = { ...row, iteration, inside: true };
    draw();
    slide(row.key, iteration);
  }

  function setPlaying(isPlaying) {
    play.ariaPressed = String(isPlaying);
    clearTimeout(timer);
  }

  const goToPointer = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    setPlaying(false);
    go(Math.floor(((clientX - left) / width) * row.number));
  };
  track.onpointerdown = (event) => (track.setPointerCapture(event.pointerId), goToPointer(event));
  track.onpointermove = (event) => track.hasPointerCapture(event.pointerId) && goToPointer(event);
  track.onkeydown = (event) => {
    const leap = Math.ceil(row.number / 10);
    const by = { ArrowLeft: -1, ArrowRight: 1, PageUp: -leap, PageDown: leap, Home: -Infinity, End: Infinity }[event.key];
    if (by) event.preventDefault(), go(row.iteration + by);
  };
  const [previous, next] = element.querySelectorAll(".turn");
  previous.onclick = () => go(row.iteration - 1);
  next.onclick = () => go(row.iteration + 1);
  play.onclick = () => {
    setPlaying(play.ariaPressed !== "true" && row.number > 1);
    if (play.ariaPressed === "true") go(row.inside && row.iteration < row.number - 1 ? row.iteration + 1 : 0);
  };

  return {
    element,
    stop: () => setPlaying(false),
    /** Playing asks for an iteration only when the one before is on show, however slow that is. */
    follow(latest) {
      const isWhereItWent = row?.iteration === latest.iteration;
      row = latest;
      draw();
      setPlaying(play.ariaPressed === "true" && isWhereItWent && row.iteration < row.number - 1);
      if (play.ariaPressed === "true") timer = setTimeout(() => go(row.iteration + 1), PLAY_PAUSE);
    },
    showBand({ svg = "", name = "", range = "" } = {}) {
      part(".band").innerHTML = svg;
      part(".label small").textContent = name;
      part(".figures small").textContent = range;
    },
  };
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-timeline");
  const note = el.appendChild(document.createElement("small"));
  const rows = new Map();
  let asked = 0;

  function slide(key, iteration) {
    asked = Math.max(asked, model.get("_answered")) + 1;
    model.send({ action: "slide", key, iteration, number: asked });
  }

  function show() {
    if (model.get("_answered") < asked) return; // the pointer has moved on since
    const latest = model.get("rows");
    if (latest.map(({ key }) => key).join() !== [...rows.keys()].join()) arrange(latest);
    for (const row of latest) rows.get(row.key).follow(row);
  }

  function arrange(latest) {
    for (const [key, row] of rows) {
      if (latest.some((each) => each.key === key)) continue;
      row.stop();
      row.element.remove();
      rows.delete(key);
    }
    // Loops come outermost first, so those that stay are at the top and keep the focus.
    for (const { key } of latest.filter(({ key }) => !rows.has(key))) {
      rows.set(key, createRow(slide));
      note.before(rows.get(key).element);
    }
    showBands();
  }

  function showBands() {
    for (const [key, row] of rows) row.showBand(model.get("bands")[key]);
  }

  const showNote = () => (note.textContent = model.get("activity") || model.get("note"));
  model.on("change:rows", show);
  model.on("change:_answered", show);
  model.on("change:bands", showBands);
  model.on("change:note", showNote);
  model.on("change:activity", showNote);
  show();
  showNote();
  return () => rows.forEach((row) => row.stop());
}

export default { render };
