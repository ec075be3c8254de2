// Handles that resize the widget's panes. Each sets one CSS variable, and explorer.css does the rest.

import { ARROWS, clamp, create, hasModifier } from "../dom.js";

const KEY_STEP = 20;

/** `direction` is the way, to the right and down, in which a drag makes the pane larger. */
const PANES = [
  { name: "side", label: "Width of the inspector", selector: ".tgx-inspector", direction: [-1, 0], least: 240, most: (root) => root.clientWidth - 280 },
  { name: "drawer", label: "Height of the tab", selector: ".tgx-drawer .page", direction: [0, -1], least: 60, most: (root) => root.clientHeight - 260 },
  { name: "whole", label: "Height of the widget", direction: [0, 1], least: 360, most: () => 2000 },
];

function handleFor(root, { name, label, selector, direction, least, most }) {
  const [right, down] = direction;
  const handle = create("div", {
    className: `tgx-handle ${name}`,
    role: "separator",
    tabIndex: 0,
    ariaLabel: label,
    ariaOrientation: right ? "vertical" : "horizontal",
    title: "Drag to resize; double-click to reset",
  });
  const size = () => (selector ? root.querySelector(selector) : root)[right ? "offsetWidth" : "offsetHeight"];

  /** A function that resizes the pane by a movement from where the handle is now. */
  function startResizing() {
    const [start, limit] = [size(), most(root)];
    return (x, y) => root.style.setProperty(`--${name}`, `${clamp(start + x * right + y * down, least, limit)}px`);
  }

  handle.onpointerdown = (press) => {
    if (press.button) return;
    const resize = startResizing();
    handle.setPointerCapture(press.pointerId);
    handle.onpointermove = (move) => resize(move.clientX - press.clientX, move.clientY - press.clientY);
  };
  handle.onlostpointercapture = () => (handle.onpointermove = null);
  handle.ondblclick = () => root.style.removeProperty(`--${name}`);
  handle.onfocus = () => (handle.ariaValueNow = size());
  handle.onkeydown = (event) => {
    if (!ARROWS[event.key] || hasModifier(event)) return;
    startResizing()(...ARROWS[event.key].map((step) => step * KEY_STEP));
    handle.ariaValueNow = size();
    event.preventDefault();
    event.stopPropagation();
  };
  return handle;
}

export function addPaneHandles(root) {
  root.append(...PANES.map((pane) => handleFor(root, pane)));
}
