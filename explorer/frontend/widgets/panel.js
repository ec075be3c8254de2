// Shows HTML from the kernel, and the reply to a request beside the control that made it.

import { create } from "../dom.js";
import { copyOnClick } from "./clipboard.js";
import { follow, patch } from "./patch.js";
import { sendRequests } from "./requests.js";

/** A reply stands after the nearest of these around its control. */
const BLOCKS = "form, .tools, .entry, .title, .name, .table, p";

/** Returns a function that scrolls to the current row of a table when that changes, without moving the notebook. */
function followingRows(el) {
  let shown = {};
  return () => {
    const list = el.querySelector(".table");
    const row = list?.querySelector("tr[aria-current]");
    const now = { result: list?.dataset.result, row: row?.textContent };
    if (list && now.result !== shown.result) list.scrollTop = 0; // a new result opens on its main finding
    else if (row && now.row !== shown.row) {
      const top = row.offsetTop - list.scrollTop;
      if (top < row.offsetHeight || top > list.clientHeight - row.offsetHeight) list.scrollTop += top - list.clientHeight / 2;
    }
    shown = now;
  };
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-panel");
  const [reply, followRows] = [create("div", { className: "reply" }), followingRows(el)];
  let control;

  /** If the control has gone, as when another tab is open, the reply stands at the top. */
  function placeReply() {
    if (!reply.hasChildNodes()) reply.remove();
    else if (el.contains(control)) (control.closest(".tools") ?? control.closest(BLOCKS) ?? control).after(reply);
    else (el.querySelector(".page") ?? el).prepend(reply);
  }

  function show(html) {
    reply.remove(); // `patch` pairs old and new elements by their position
    patch(el, html);
    placeReply();
    followRows();
  }

  function showReply(html) {
    reply.innerHTML = html;
    placeReply();
    if (html && el.contains(control)) reply.scrollIntoView({ block: "nearest" });
  }

  for (const type of ["click", "submit", "change"]) {
    const source = type === "click" ? "button[data-action]" : "form";
    el.addEventListener(type, ({ target }) => (control = target.closest(source) ?? control));
  }
  sendRequests(el, model);
  copyOnClick(el);
  follow(model, "html", show);
  follow(model, "reply", showReply);
}

export default { render };
