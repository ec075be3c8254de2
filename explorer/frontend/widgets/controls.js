// The debugger's buttons, and the keys of the whole widget: each presses whatever has it as its `data-shortcut`.

import { hasModifier } from "../dom.js";
import { addPaneHandles } from "./panes.js";
import { follow, patch } from "./patch.js";
import { sendRequests } from "./requests.js";

const PLAY_INTERVAL_MS = 450;

/** The widget keeps JupyterLab's keys out, but those that save the notebook and run the cell must still work. */
function forwardToNotebook(event, cell) {
  const { key, code, keyCode, shiftKey, ctrlKey, metaKey } = event;
  const isCommand = ctrlKey || metaKey;
  if (!cell || !(key === "Enter" ? shiftKey || isCommand : key === "s" && isCommand)) return false;
  cell.focus({ preventScroll: true });
  const again = { key, code, keyCode, shiftKey, ctrlKey, metaKey, bubbles: true, cancelable: true };
  cell.dispatchEvent(new KeyboardEvent("keydown", again));
  return true;
}

/** Handles a key of the widget, and returns whether it was one. */
function pressShortcut(event, root) {
  const cell = root.closest(".jp-Cell");
  if (forwardToNotebook(event, cell)) return true;
  if (hasModifier(event)) return false;
  const isTyping = event.target.matches("select, input:not([type='checkbox'], [type='range'])");
  const target = [...root.querySelectorAll("[data-shortcut]")].findLast((each) => each.dataset.shortcut === event.key);
  if (target && !isTyping) target[target.matches("input") ? "select" : "click"]();
  else if (event.key === "Escape") cell?.focus(); // gives the keys back to the notebook
  else return false;
  return true;
}

function listenForKeys(root) {
  root.tabIndex = -1; // a click anywhere inside gives it the keys
  root.dataset.lmSuppressShortcuts = "true";
  root.onkeydown = (event) => {
    if (event.defaultPrevented || !pressShortcut(event, root)) return;
    event.preventDefault();
    event.stopPropagation();
  };
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-panel", "tgx-controls");
  el.innerHTML = `
    <div class="buttons" role="toolbar"></div>
    <div class="tgx-status" role="status"></div>
    <div class="activity"></div>
    <div class="engines" role="group" aria-label="Engine"></div>`;
  const [buttons, status, activity, engines] = el.children;
  let timer;

  function play(step) {
    clearTimeout(timer);
    if (step) timer = setTimeout(() => model.send({ action: "play_step", play_step: step }), PLAY_INTERVAL_MS);
  }

  follow(model, "buttons", (html) => patch(buttons, html));
  follow(model, "status", (text) => (status.textContent = status.title = text));
  follow(model, "activity", (html) => patch(activity, html));
  follow(model, "engines", (html) => patch(engines, html));
  follow(model, "play_step", play);
  sendRequests(el, model);
  const root = el.closest(".tgx-explorer");
  listenForKeys(root);
  addPaneHandles(root);
  return () => clearTimeout(timer);
}

export default { render };
