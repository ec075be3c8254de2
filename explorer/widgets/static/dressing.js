// What is put on the kernel's picture with no new layout: marks, colours, breakpoints and other facts.

const BADGE_ROOM = 90;

function addShape(parent, name, attributes) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

/** Gives each element and class that it has marked, so that they can be unmarked. */
function mark(svg, marks) {
  const marked = Object.entries(marks).flatMap(([style, keys]) =>
    keys.flatMap((key) => {
      const arrows = style === "selected" ? `, [data-source="${key}"], [data-target="${key}"]` : "";
      return [...svg.querySelectorAll(`[data-key="${key}"]${arrows}`)].map((element) => [element, style]);
    }),
  );
  for (const [element, style] of marked) element.classList.add(style);
  return marked;
}

function writeBadges(svg, texts) {
  for (const badge of svg.querySelectorAll(".badge")) badge.textContent = texts[badge.parentNode.dataset.key] ?? "";
}

/** A folded scope also gets a bar along its foot, with the share of its nodes that has each colour. */
function paint(svg, { palette, tints }) {
  svg.classList.toggle("coloured", Boolean(tints));
  for (const bar of svg.querySelectorAll(".mix")) bar.remove();
  for (const box of svg.querySelectorAll(".box")) {
    const tint = tints?.[box.dataset.key];
    box.style.setProperty("--tint", tint ? palette[tint.place] : "");
    const { width, height } = areaOf(box);
    let x = 4;
    for (const [place, share] of tint?.mix ?? []) {
      const length = 3 + share * (width - 8 - 3 * tint.mix.length); // one node in a thousand still shows
      addShape(box, "rect", { class: "mix", x, y: height - 4, width: length, height: 3, fill: palette[place] });
      x += length;
    }
  }
}

function addStops(svg, { breaks }) {
  for (const box of breaks ? svg.querySelectorAll(".box:not(.port):not(:has(.stop))") : []) {
    const stop = addShape(box, "circle", { class: "stop", cx: -2, cy: 10.5, r: 5 });
    addShape(stop, "title", {}).textContent = box.matches(".node") ? "Breakpoint (B)" : "It has a breakpoint inside";
  }
}

function rewriteFacts(svg, texts) {
  for (const row of svg.querySelectorAll("[data-fact]")) {
    row.dataset.own ??= row.textContent;
    const text = texts[row.dataset.fact] ?? row.dataset.own;
    if (text === row.textContent) continue;
    row.textContent = text;
    row.removeAttribute("textLength");
    const room = areaOf(row.parentNode).width - 12;
    if (row.getComputedTextLength() > room) row.setAttribute("textLength", room);
    row.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

/** Gives a function of the view's left edge, which slides each heading along its frame so that it stays in sight. */
function slidingHeadings(svg) {
  const headings = [...svg.querySelectorAll(".heading")].map((element) => {
    const { x, width } = areaOf(element);
    return { element, x, room: Math.max(width - element.querySelector(".badge").getAttribute("x") - BADGE_ROOM, 0) };
  });
  return (left) => {
    for (const { element, x, room } of headings) element.style.setProperty("--slide", `${clamp(left - x, 0, room)}px`);
  };
}
