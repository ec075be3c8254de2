// The bar above the graph: breadcrumb, search and options.

import { focusedIn, numeral } from "../dom.js";
import { follow, patch } from "./patch.js";
import { sendRequests } from "./requests.js";

const SEARCH_DELAY = 120;

export function showBar(bar, model) {
  bar.innerHTML = `
    <nav aria-label="Breadcrumb"></nav>
    <div class="search">
      <input type="search" placeholder="Search" aria-label="Search" title="Search by name, op, dtype or shape (/)" data-shortcut="/">
      <div class="results" role="listbox" hidden></div>
    </div>
    <label class="arithmetic"><input type="checkbox">Shape arithmetic</label>
    <select aria-label="Colour by" title="Colour by"></select>`;
  const [crumbs, arithmetic, colouring] = ["nav", ".arithmetic input", "select"].map((part) => bar.querySelector(part));

  function showOptions(options) {
    colouring.replaceChildren(...options.colourings.map((name) => new Option(name)));
    colouring.value = options.colouring;
    arithmetic.checked = !options.hides;
    arithmetic.parentNode.hidden = !options.arithmetic;
    arithmetic.parentNode.title = `Draw the ${numeral(options.arithmetic)} nodes that only work out sizes`;
  }

  sendRequests(bar, model);
  arithmetic.onchange = () => model.send({ action: "arithmetic", shown: arithmetic.checked });
  colouring.onchange = () => model.send({ action: "colour", name: colouring.value });
  listenForSearch(bar.querySelector(".search"), model);
  follow(model, "_options", showOptions);
  follow(model, "_breadcrumb", (html) => patch(crumbs, html));
}

function listenForSearch(search, model) {
  const [input, list] = search.children;
  let timer;
  let entered = false; // Enter came before the results did
  const isCurrent = () => model.get("_results").query === input.value;

  function show() {
    list.hidden = !input.value.trim() || !search.contains(focusedIn(search));
    if (!isCurrent()) return;
    patch(list, model.get("_results").html);
    if (entered) list.querySelector("button")?.click();
    entered = false;
  }

  function goToFirst() {
    entered = Boolean(input.value.trim());
    show();
  }

  function clear() {
    input.value = "";
    input.focus();
    input.oninput();
  }

  input.oninput = () => {
    entered = false;
    clearTimeout(timer);
    timer = setTimeout(() => model.send({ action: "search", query: input.value }), SEARCH_DELAY);
    if (!input.value.trim()) list.hidden = true;
  };
  input.onfocus = show;
  search.addEventListener("focusout", (event) => (list.hidden ||= !search.contains(event.relatedTarget)));
  list.onmousedown = (event) => event.preventDefault(); // Safari does not focus a button, which would close the list
  list.onclick = () => search.closest(".tgx-graph").querySelector(".viewport").focus({ preventScroll: true });
  search.onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) stops[stops.indexOf(focusedIn(search)) + move]?.focus();
    else if (event.key === "Enter" && event.target === input) goToFirst();
    else if (event.key === "Escape" && input.value) clear();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  model.on("change:_results", show);
}
