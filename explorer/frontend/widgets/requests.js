// Tells the kernel of clicks on whatever has a `data-action`, of arrow keys within a `data-arrows`, of forms that are
// submitted and of files that are picked.

import { ARROWS, hasModifier } from "../dom.js";

const MAX_UPLOAD = 8e6; // Jupyter's server drops a connection that sends over 10 MB at once

/** A kernel reads a widget's messages only between cells, but its control channel at any time: see widgets/kernel.py. */
function cancelByControlChannel(model, key) {
  const kernel = model.widget_manager?.kernel;
  if (!kernel?.sendControlMessage) return;
  const header = {
    msg_type: "tgx_cancel",
    msg_id: `${key}-${Math.random()}`,
    session: kernel.clientId,
    username: kernel.username,
    date: new Date().toISOString(),
    version: "5.3",
  };
  kernel.sendControlMessage({ channel: "control", header, parent_header: {}, metadata: {}, content: { key }, buffers: [] });
}

export function sendRequests(element, model) {
  let firstClicked;
  const fieldsOf = (form) => Object.fromEntries(new FormData(form));
  element.addEventListener("click", (event) => {
    const button = event.target.closest("button[data-action]:not([aria-disabled])");
    const { action, key } = button?.dataset ?? {};
    // The first click of a double click may have brought another button under the pointer, such as the next row's ×.
    if (event.detail <= 1) firstClicked = { action, key };
    if (!button || action !== firstClicked?.action || key !== firstClicked.key) return;
    model.send({ action, key });
    if (action === "cancel") cancelByControlChannel(model, key);
  });
  element.addEventListener("keydown", (event) => {
    // JupyterLab keeps Enter from submitting a form in a cell.
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("form input:not([type='file'])")) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });
  element.addEventListener("keydown", (event) => {
    const action = event.target.closest("[data-arrows]")?.dataset.arrows;
    if (!action || !ARROWS[event.key] || hasModifier(event)) return;
    const [right, down] = ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    model.send({ action, right, down });
    event.preventDefault();
    event.stopPropagation();
  });
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const action = event.submitter?.dataset.submits ?? event.target.dataset.action;
    model.send({ action, fields: fieldsOf(event.target) });
  });
  element.addEventListener("change", async ({ target }) => {
    const file = target.files?.[0];
    if (!file) return;
    if (file.size > MAX_UPLOAD) {
      target.setCustomValidity("A file over 8 MB cannot be sent this way. Put it beside the notebook and type its path.");
      target.reportValidity();
      target.addEventListener("blur", () => target.setCustomValidity(""), { once: true });
    } else {
      const message = { action: "upload", key: target.dataset.key, fields: fieldsOf(target.form), name: file.name };
      model.send(message, undefined, [await file.arrayBuffer()]);
    }
    target.value = "";
  });
}
