// Shows HTML from the kernel, and reports clicks on whatever has a `data-action`.

function render({ model, el }) {
  el.classList.add("tgx-panel");
  const show = () => {
    el.innerHTML = model.get("html");
  };
  el.addEventListener("click", (event) => {
    const { action, key } = event.target.closest("[data-action]")?.dataset ?? {};
    if (action) model.send({ action, key });
  });
  model.on("change:html", show);
  show();
}

export default { render };
