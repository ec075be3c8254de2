// Pans, searches and selects. Scopes open by going to another of the pictures that were drawn beforehand.

const LISTED_AT_ONCE = 200;
const byId = (id) => document.getElementById(id);
const [viewport, search, list] = ["viewport", "search", "entries"].map(byId);
const entries = [...list.children];
const placesOf = (entry) => entry.dataset.places.split(" ");
const sheets = [viewport, ...[...document.querySelectorAll("template")].map((each) => each.content)]
  .map((holder) => holder.querySelector("svg"))
  .filter(Boolean)
  .map((svg) => {
    const { x, y, width, height } = svg.viewBox.baseVal;
    const parts = new Map([...svg.querySelectorAll("[data-key]")].map((part) => [part.dataset.key, part]));
    return { svg, parts, bounds: { x, y, width, height } };
  });
const camera = { x: 0, y: 0, zoom: 1 }; // the top left corner, in the picture's units
let [sheet, selected, matches] = [sheets[0], null, entries];
let [start, stop] = [0, 0]; // the matches that are listed

// The camera

function look() {
  const size = [viewport.clientWidth, viewport.clientHeight].map((pixels) => pixels / camera.zoom);
  sheet?.svg.setAttribute("viewBox", [camera.x, camera.y, ...size].join(" "));
}

function pan(right, down) {
  camera.x += right / camera.zoom;
  camera.y += down / camera.zoom;
  look();
}

function zoomBy(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  pan(x, y);
  camera.zoom = Math.min(Math.max(camera.zoom * factor, 0.01), 4);
  pan(-x, -y);
}

/** All of the picture; or, if that would be smaller than `least`, its beginning. */
function fit(least = 0) {
  if (!sheet) return;
  const { x, y, width, height } = sheet.bounds;
  const [across, down] = [viewport.clientWidth, viewport.clientHeight];
  const zoom = Math.max(Math.min(across / width, down / height, 1.25), least);
  Object.assign(camera, { zoom, x: x + (width - across / zoom) / 2, y: y + Math.min(height - down / zoom, 0) / 2 });
  look();
  const top = (part) => part.getBoundingClientRect().top;
  const [first] = [...sheet.svg.querySelectorAll(".box")].sort((one, other) => top(one) - top(other));
  if (first && width * zoom > 1.5 * across) pan(offset(first)[0], 0);
}

/** From the middle of the viewport to a box, or to the title of an open scope. */
function offset(part) {
  const [inner, outer] = [part.querySelector(".title") ?? part, viewport].map((each) => each.getBoundingClientRect());
  return [inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y - outer.y - outer.height / 2];
}

// The pictures

function turnTo(next) {
  if (next === sheet) return;
  viewport.replaceChildren((sheet = next).svg);
  byId("overview").hidden = sheet === sheets[0];
  look();
  mark();
}

const isOpen = (part) => part?.classList.contains("heading");
const nearest = (entry) => placesOf(entry).map((key) => sheet.parts.get(key)).find(Boolean);

function mark() {
  if (!sheet) return;
  for (const part of sheet.svg.querySelectorAll(".found, .selected")) part.classList.remove("found", "selected");
  if (matches !== entries) for (const entry of matches) nearest(entry)?.classList.add("found");
  const part = selected && nearest(selected);
  if (!part) return;
  const key = part.dataset.key;
  const arrows = sheet.svg.querySelectorAll(`[data-source="${key}"], [data-target="${key}"]`);
  for (const each of [part, ...arrows]) each.classList.add("selected");
}

/** Turns to the picture that shows most of it, and pans there. */
function reveal(entry) {
  for (const key of placesOf(entry)) {
    const holders = [sheet, ...sheets].filter((each) => each?.parts.has(key));
    if (!holders.length) continue;
    turnTo(holders.find((each) => isOpen(each.parts.get(key))) ?? holders[0]);
    if (camera.zoom < 0.7) zoomBy(1 / camera.zoom);
    return pan(...offset(sheet.parts.get(key)));
  }
}

/** Opens a scope, or closes it where it is on the screen. */
function toggle(part) {
  const [key, before] = [part.dataset.key, offset(part)];
  const other = sheets.find((each) => each.parts.has(key) && isOpen(each.parts.get(key)) !== isOpen(part));
  if (!other) return;
  turnTo(other);
  const after = offset(sheet.parts.get(key));
  pan(after[0] - before[0], after[1] - before[1]);
  if (isOpen(sheet.parts.get(key))) centreOnContents(key);
}

/** Its title goes near the top. If it is wider than the screen, its first box may be nowhere near that title. */
function centreOnContents(key) {
  const frame = sheet.svg.querySelector(`[data-frame="${key}"]`);
  const inside = entries.filter((entry) => placesOf(entry).includes(key)).map(nearest);
  const first = inside.find((part) => part && !isOpen(part));
  const middle = first && frame.getBoundingClientRect().width > viewport.clientWidth ? first : frame;
  pan(offset(middle)[0], offset(frame)[1] + 0.35 * viewport.clientHeight);
}

// The list

const comparable = (text) => text.toLowerCase().replace(/,\s*/g, ",");
const linesOf = (entry) => [...entry.firstChild.children].map((line) => line.textContent);
const textOf = (entry) => (entry.text ??= comparable(linesOf(entry).join("\n")));

function filter() {
  const terms = comparable(search.value).split(/\s+/).filter(Boolean);
  matches = terms.length ? entries.filter((entry) => terms.every((term) => textOf(entry).includes(term))) : entries;
  byId("tally").textContent = `${matches.length.toLocaleString("en")} ${terms.length ? "found" : "nodes and values"}`;
  listFrom(0, LISTED_AT_ONCE);
  list.scrollTop = 0;
  mark();
}

function listFrom(first, last) {
  [start, stop] = [Math.max(first, 0), last];
  const listed = new Set([...matches.slice(start, stop), selected]);
  for (const entry of entries) if (entry.hidden === listed.has(entry)) entry.hidden = !entry.hidden;
}

function select(entry) {
  if (selected) selected.open = false;
  selected = entry;
  if (entry) entry.open = true;
  const at = matches.indexOf(entry);
  if (entry?.hidden) listFrom(at - LISTED_AT_ONCE / 2, at + LISTED_AT_ONCE);
  mark();
}

function goTo(entry, { pans = true } = {}) {
  select(entry);
  list.scrollTop = entry.offsetTop;
  if (pans) reveal(entry);
}

// What the reader does

list.onscroll = () => {
  if (list.scrollTop < 500 && start > 0) listFrom(start - LISTED_AT_ONCE, stop);
  if (list.scrollHeight - list.scrollTop < 2000 && stop < matches.length) listFrom(start, stop + LISTED_AT_ONCE);
};
search.oninput = filter;
search.onkeydown = ({ key, shiftKey }) => {
  const next = matches.indexOf(selected) + (shiftKey ? -1 : 1);
  if (key === "Enter" && matches.length) goTo(matches.at(next % matches.length) ?? matches[0]);
};

document.addEventListener("click", (event) => {
  const linked = byId(event.target.closest("a")?.hash.slice(1));
  const entry = event.target.closest("summary")?.parentElement;
  if (linked?.parentElement === list) {
    event.preventDefault();
    byId("graph").scrollIntoView({ block: "nearest" });
    goTo(linked);
  } else if (entry) {
    event.preventDefault();
    select(entry === selected ? null : entry);
    if (selected) reveal(entry);
  }
});

let grip = null;
viewport.onpointerdown = ({ clientX: x, clientY: y, button }) => (grip = button ? null : { x, y, moved: 0 });
viewport.onpointermove = ({ clientX: x, clientY: y, pointerId, buttons }) => {
  if (!grip || !buttons) return;
  pan(grip.x - x, grip.y - y);
  grip = { x, y, moved: grip.moved + Math.hypot(grip.x - x, grip.y - y) };
  if (grip.moved > 4) viewport.setPointerCapture(pointerId);
};
viewport.onclick = ({ target }) => {
  const part = target.closest("[data-key]");
  if (!part || grip?.moved > 4) return;
  const key = part.dataset.key;
  const entry = byId(key) ?? list.querySelector(`[data-outlets~="${key}"]`);
  if (entry) goTo(entry, { pans: false });
  else toggle(part);
};
viewport.onwheel = (event) => {
  const isZoom = event.ctrlKey || event.metaKey;
  if (!isZoom && document.activeElement !== viewport) return; // the page scrolls, until the graph is clicked
  event.preventDefault();
  const { x, y } = viewport.getBoundingClientRect();
  if (isZoom) zoomBy(Math.exp(-Math.max(Math.min(event.deltaY, 40), -40) / 150), event.clientX - x, event.clientY - y);
  else pan(event.deltaX, event.deltaY);
};
viewport.onkeydown = (event) => {
  const arrow = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[event.key];
  const factor = { "+": 1.3, "=": 1.3, "-": 1 / 1.3 }[event.key];
  if ((!arrow && !factor) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (arrow) pan(...arrow);
  else zoomBy(factor);
};
byId("zoom-in").onclick = () => zoomBy(1.3);
byId("zoom-out").onclick = () => zoomBy(1 / 1.3);
byId("zoom-fit").onclick = () => fit();
byId("overview").onclick = () => {
  turnTo(sheets[0]);
  fit(0.8);
};
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};

viewport.classList.add("live");
new ResizeObserver(look).observe(viewport);
filter();
fit(0.8);
document.body.dataset.ready = "";
const troubled = byId(document.querySelector("section.alarm a")?.hash.slice(1));
if (troubled) goTo(troubled);
