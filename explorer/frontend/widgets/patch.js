// Shows new HTML by changing only what differs, so that focus, typed text and scrolling survive an update.

import { focusedIn } from "../dom.js";

const fieldName = (node) => node.getAttribute?.("name");

/** Calls `show` with the trait's value now, and whenever it changes. */
export function follow(model, trait, show) {
  model.on(`change:${trait}`, () => show(model.get(trait)));
  show(model.get(trait));
}

/** Runs `change`. If that removes the focused element, what held it takes the focus, so that the keys still work. */
export function keepingFocus(element, change) {
  const hadFocus = element.contains(focusedIn(element));
  const holder = hadFocus && focusedIn(element).parentElement?.closest("[tabindex]");
  change();
  if (!hadFocus || element.contains(focusedIn(element))) return;
  (holder?.isConnected ? holder : element.closest("[tabindex]"))?.focus({ preventScroll: true });
}

export function patch(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  keepingFocus(element, () => patchChildren(element, template.content));
}

function patchChildren(parent, wanted) {
  const fresh = [...wanted.childNodes];
  fresh.forEach((node, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || fieldName(old) !== fieldName(node)) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) old.data = node.data;
    else if (!old.isEqualNode(node)) patchElement(old, node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

function patchElement(old, node) {
  if (old.matches("form") && old.dataset.version !== node.dataset.version) old.reset(); // drops what was typed
  if (old.matches("input") && old.defaultValue !== node.defaultValue) old.value = node.defaultValue;
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name); // the user opens a <details>
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, node);
}
