// Small helpers that the graph, the tensor view and the report share.

/** For each arrow key, its step to the right and down. */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const numeral = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;
export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/** The element that has the focus in the same tree as `element`. Unlike the document's, it sees into a shadow root. */
export const focusedIn = (element) => element.getRootNode().activeElement;

/** An HTML element. Strings among its children become text, never markup. */
export function create(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

/** An SVG element. */
export function shape(name, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}
