// The bar above the graph, and moving from box to box by keyboard.

const SEARCH_DELAY = 120;

function showBar(bar, model) {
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
    arithmetic.parentNode.title = `Draw the ${options.arithmetic.toLocaleString("en")} nodes that only work out sizes`;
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
    list.hidden = !input.value.trim() || !search.contains(document.activeElement);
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
    if (move) stops[stops.indexOf(document.activeElement) + move]?.focus();
    else if (event.key === "Enter" && event.target === input) goToFirst();
    else if (event.key === "Escape" && input.value) clear();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  model.on("change:_results", show);
}

/** The box that an arrow key leads to: along an edge, up to a producer or down to a consumer; else the nearest. */
function neighbour(svg, from, [right, down]) {
  const centre = (element) => {
    const { x, y, width, height } = areaOf(element);
    return [x + width / 2, element.matches(".heading") ? y : y + height / 2];
  };
  const [x, y] = centre(from);
  const [own, other] = down > 0 ? ["source", "target"] : ["target", "source"];
  const joined = [...svg.querySelectorAll(`.arrow:not(.back)[data-${own}="${from.dataset.key}"]`)].map((arrow) =>
    svg.querySelector(`.box[data-key="${arrow.dataset[other]}"]`),
  );
  const candidates = down && joined.length ? joined : [...svg.querySelectorAll(".box")];
  const distances = candidates.map((box) => {
    const [across, along] = centre(box).map((at, axis) => at - [x, y][axis]);
    const ahead = across * right + along * down;
    return ahead > 1 ? ahead + (down ? 1 : 4) * Math.abs(across * down + along * right) : Infinity;
  });
  const least = Math.min(...distances);
  return least < Infinity ? candidates[distances.indexOf(least)] : null;
}
