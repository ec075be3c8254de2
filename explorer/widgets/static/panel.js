// Shows HTML from the kernel.

function render({ model, el }) {
  el.classList.add("tgx", "tgx-panel");
  const show = () => patch(el, model.get("html"));
  sendRequests(el, model);
  model.on("change:html", show);
  show();
}

export default { render };
