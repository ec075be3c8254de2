// The offline report. It has no kernel, so a scope opens by switching to another of the pictures drawn beforehand.

import { numeral } from "../dom.js";
import { READABLE_SCALE } from "../graph/camera.js";
import { FOLDABLE, Stage } from "../graph/stage.js";
import { find, searchable } from "./search.js";

const PAGE_SIZE = 200; // entries are added to the list this many at a time
const byId = (id) => document.getElementById(id);
const [search, list] = ["search", "entries"].map(byId);
const entries = [...list.children];
const entriesByKey = new Map(entries.map((entry) => [entry.id, entry]));
for (const entry of entries) for (const key of entry.dataset.outlets?.split(" ") ?? []) entriesByKey.set(key, entry);
const pictures = [byId("viewport"), ...[...document.querySelectorAll("template")].map((each) => each.content)]
  .flatMap((holder) => holder.querySelector("svg") ?? [])
  .map((svg) => ({ svg, parts: new Map([...svg.querySelectorAll("[data-key]")].map((part) => [part.dataset.key, part])) }));
let [picture, selected, matches, index] = [null, null, entries, null];
let [start, stop] = [0, 0]; // the range of matches that is in the list

/** The keys that may stand for an entry in a picture: its own box, then the scopes around it, innermost first. */
const placesOf = (entry) => entry.dataset.places.split(" ");
const isOpen = (each, key) => each.parts.get(key).matches(".heading");

function show(next) {
  if (next !== picture) stage.show((picture = next).svg.cloneNode(true));
  byId("overview").hidden = picture === pictures[0];
  mark();
}

function showOverview() {
  if (pictures.length) show(pictures[0]);
  stage.focus("root");
}

function mark() {
  const keysOf = (marked) => [...new Set(marked.flatMap((entry) => placesOf(entry).find((key) => picture?.parts.has(key)) ?? []))];
  stage.mark({ found: matches === entries ? [] : keysOf(matches), selected: selected ? keysOf([selected]) : [] });
}

/** Switches to the picture that shows the entry most closely, and brings it into sight. */
function reveal(entry) {
  const key = placesOf(entry).find((place) => pictures.some((each) => each.parts.has(place)));
  if (!key) return;
  const candidates = [picture, ...pictures].filter((each) => each.parts.has(key));
  show(candidates.find((each) => isOpen(each, key)) ?? candidates[0]);
  if (stage.camera.scale < READABLE_SCALE) stage.camera.scale = 1;
  stage.focus(key);
}

function onClick(target) {
  const part = target.closest("[data-key]");
  const key = part?.dataset.key;
  if (entriesByKey.has(key)) return select(entriesByKey.get(key));
  const instance = target.closest("[data-instance]")?.dataset.instance;
  const showing = instance && [picture, ...pictures].find((each) => each.parts.has(instance) && isOpen(each, instance));
  if (showing) {
    show(showing);
    return stage.focus(instance);
  }
  const other = part?.matches(FOLDABLE) && pictures.find((each) => each.parts.has(key) && isOpen(each, key) !== isOpen(picture, key));
  if (!other && part?.matches(".heading:not(.branch)") && !pictures[0].parts.has(key)) return showOverview();
  if (!other) return;
  stage.willToggle(part);
  show(other);
}

function filter() {
  const isSearching = Boolean(search.value.trim());
  if (isSearching) {
    const ranked = () => entries.filter(({ dataset }) => dataset.rank).sort((one, other) => one.dataset.rank - other.dataset.rank);
    index ??= ranked().map((entry) => ({ entry, ...searchable(entry.dataset) }));
  }
  matches = isSearching ? find(index, search.value).map(({ entry }) => entry) : entries;
  byId("tally").textContent = isSearching ? `${numeral(matches.length)} found` : `${numeral(matches.length)} nodes and values`;
  listAround(0);
  mark();
}

function listAround(position) {
  [start, stop] = [Math.max(position - PAGE_SIZE, 0), position + PAGE_SIZE];
  list.replaceChildren(...matches.slice(start, stop));
  list.scrollTop = 0;
}

/** Opens an entry and marks its box. One that the search has filtered out is shown above the matches. */
function select(entry, { scrolls = true } = {}) {
  if (selected) selected.open = false;
  selected = entry;
  mark();
  if (!entry) return;
  entry.open = true;
  if (!entry.isConnected) listAround(matches.indexOf(entry));
  if (!entry.isConnected) list.prepend(entry);
  if (scrolls) list.scrollTop = entry.offsetTop;
}

function goTo(entry, options) {
  select(entry, options);
  if (entry) reveal(entry);
}

const linkedEntry = (link) => entriesByKey.get(link?.hash.slice(1));

function onReady() {
  showOverview();
  goTo(linkedEntry(document.querySelector("section.alarm a")));
}

const stage = new Stage(document.body, { onReady, onClick });
filter();
list.onscroll = () => {
  const [oldStart, oldStop] = [start, stop];
  if (list.scrollTop < 500) list.prepend(...matches.slice((start = Math.max(start - PAGE_SIZE, 0)), oldStart));
  if (list.scrollHeight - list.scrollTop < 2000) list.append(...matches.slice(oldStop, (stop += PAGE_SIZE)));
};
search.oninput = filter;
search.onkeydown = ({ key, shiftKey }) => {
  const at = matches.indexOf(selected);
  if (key === "Enter" && matches.length) goTo(matches.at((shiftKey ? Math.max(at, 0) - 1 : at + 1) % matches.length));
};
document.addEventListener("click", (event) => {
  const [linked, clicked] = [linkedEntry(event.target.closest("a")), event.target.closest("summary")?.parentElement];
  if (!linked && !clicked) return;
  event.preventDefault();
  if (linked) byId("graph").scrollIntoView({ block: "nearest" });
  goTo(linked ?? (clicked === selected ? null : clicked), { scrolls: Boolean(linked) });
});
byId("overview").onclick = showOverview;
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
