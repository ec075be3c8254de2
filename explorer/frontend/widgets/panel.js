// Shows HTML from the kernel.

import { follow, patch } from "./patch.js";
import { sendRequests } from "./requests.js";

function render({ model, el }) {
  el.classList.add("tgx", "tgx-panel");
  let current;

  /** The row of a table that has become the current one is scrolled to, without moving the notebook. */
  function show(html) {
    patch(el, html);
    const row = el.querySelector("tr[aria-current]");
    if (row && row.textContent !== current) {
      const list = row.closest(".table");
      const top = row.offsetTop - list.scrollTop;
      if (top < row.offsetHeight || top > list.clientHeight - row.offsetHeight) list.scrollTop += top - list.clientHeight / 2;
    }
    current = row?.textContent;
  }

  sendRequests(el, model);
  follow(model, "html", show);
}

export default { render };
