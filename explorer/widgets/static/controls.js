// The debugger's buttons, and the keys of the whole widget: each presses whatever has it as its `data-shortcut`.

const PLAY_PAUSE = 450;

function listenForKeys(root) {
  root.tabIndex = -1; // a click anywhere inside gives it the keys
  root.dataset.lmSuppressShortcuts = "true";
  root.onkeydown = (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const isTyping = event.target.matches("select, input:not([type='checkbox'], [type='range'])");
    const target = [...root.querySelectorAll("[data-shortcut]")].findLast((each) => each.dataset.shortcut === event.key);
    if (target && !isTyping) target.matches("input") ? target.select() : target.click();
    else if (event.key === "Escape") root.closest(".jp-Cell")?.focus(); // gives the keys back to the notebook
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-panel", "tgx-controls");
  el.innerHTML = `
    <style></style>
    <div class="buttons" role="toolbar"></div>
    <div class="tgx-status" role="status"></div>
    <div class="activity"></div>`;
  const [style, buttons, status, activity] = el.children;
  let timer;

  function play() {
    clearTimeout(timer);
    const beat = model.get("beat");
    if (beat) timer = setTimeout(() => model.send({ action: "beat", beat }), PLAY_PAUSE);
  }

  const shows = {
    buttons: () => patch(buttons, model.get("buttons")),
    status: () => (status.textContent = status.title = model.get("status")),
    activity: () => patch(activity, model.get("activity")),
    beat: play,
    still() {
      // Another view of this notebook, in the same page, may have no live widget.
      const name = (el.dataset.still = model.get("still") || "tgx-still");
      const inLab = `.jp-OutputArea:has([data-still="${name}"]) .jp-OutputArea-child:has(.${name})`;
      style.textContent = `${inLab}, .${name}:not(.jp-OutputArea *) { display: none !important; }`;
    },
  };
  for (const [name, show] of Object.entries(shows)) {
    model.on(`change:${name}`, show);
    show();
  }
  sendRequests(el, model);

  // The widget around this part is not there until the output is on the page.
  const arrival = new ResizeObserver(() => {
    const root = el.closest(".tgx-explorer");
    if (root) listenForKeys(root);
  });
  arrival.observe(el);
  return () => {
    arrival.disconnect();
    clearTimeout(timer);
  };
}

export default { render };
