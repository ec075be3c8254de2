// Changes to a drawn picture that need no new layout: marks, colours, breakpoints and the facts of a run.

import { clamp, shape } from "../dom.js";
import { areaOf } from "./camera.js";

const BADGE_WIDTH = 90;

/** Adds the classes in `marks`, and returns the pairs of element and class, so that they can be removed. */
export function mark(svg, marks) {
  const marked = Object.entries(marks).flatMap(([style, keys]) =>
    keys.flatMap((key) => {
      const arrows = style === "selected" ? `, [data-source="${key}"], [data-target="${key}"]` : "";
      return [...svg.querySelectorAll(`[data-key="${key}"]${arrows}`)].map((element) => [element, style]);
    }),
  );
  for (const [element, style] of marked) element.classList.add(style);
  labelEdited(svg);
  return marked;
}

/** Writes above each box that holds an edited value, since the outline's colour already has other meanings. */
function labelEdited(svg) {
  for (const label of svg.querySelectorAll(".edit-label")) label.remove();
  for (const box of svg.querySelectorAll(".box.edited")) box.append(shape("text", { class: "edit-label", x: 4, y: -4 }, "✎ edited"));
}

export function writeBadges(svg, texts) {
  for (const badge of svg.querySelectorAll(".badge")) badge.textContent = texts[badge.parentNode.dataset.key] ?? "";
}

/** Tints the boxes. A folded scope also gets a bar along its foot, with the share of its nodes that has each colour. */
export function paint(svg, { palette, tints }) {
  svg.classList.toggle("coloured", Boolean(tints));
  for (const bar of svg.querySelectorAll(".mix")) bar.remove();
  for (const box of svg.querySelectorAll(".box")) {
    const tint = tints?.[box.dataset.key];
    box.style.setProperty("--tint", tint ? palette[tint.place] : "");
    const { width, height } = areaOf(box);
    let x = 4;
    for (const [place, share] of tint?.mix ?? []) {
      const length = 3 + share * (width - 8 - 3 * tint.mix.length); // one node in a thousand still shows
      box.append(shape("rect", { class: "mix", x, y: height - 4, width: length, height: 3, fill: palette[place] }));
      x += length;
    }
  }
}

export function addBreakpointDots(svg, { breaks }) {
  for (const box of breaks ? svg.querySelectorAll(".box:not(.port):not(:has(.stop))") : []) {
    const title = shape("title", {}, box.matches(".node") ? "Breakpoint (B)" : "It has a breakpoint inside");
    box.append(shape("circle", { class: "stop", cx: -2, cy: 10.5, r: 5 }, title));
  }
}

export function rewriteFacts(svg, texts) {
  for (const row of svg.querySelectorAll("[data-fact]")) {
    row.dataset.own ??= row.textContent;
    const text = texts[row.dataset.fact] ?? row.dataset.own;
    if (text === row.textContent) continue;
    row.textContent = text;
    row.removeAttribute("textLength");
    const maxWidth = areaOf(row.parentNode).width - 12;
    if (row.getComputedTextLength() > maxWidth) row.setAttribute("textLength", maxWidth);
    row.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

/** Returns a function of the view's left edge, which slides each heading along its frame so that it stays in sight. */
export function slidingHeadings(svg) {
  const headings = [...svg.querySelectorAll(".heading")].map((element) => {
    const { x, width } = areaOf(element);
    return { element, x, maxSlide: Math.max(width - element.querySelector(".badge").getAttribute("x") - BADGE_WIDTH, 0) };
  });
  return (left) => {
    for (const { element, x, maxSlide } of headings) element.style.setProperty("--slide", `${clamp(left - x, 0, maxSlide)}px`);
  };
}
