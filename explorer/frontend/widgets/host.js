// Fits a widget to its host, which may be Jupyter, marimo or an exported page, and shows when its kernel is gone.

import { create } from "../dom.js";
import { follow } from "./patch.js";

const KERNEL_GONE = ["restarting", "autorestarting", "terminating", "dead"];
const LAYOUT_PROPERTIES = ["width", "min_width", "max_width", "height", "min_height", "max_height", "margin", "padding"];

/** Gives the element the classes from Python's `add_class`. Only Jupyter does so itself, and not for a part in a box. */
export function followClasses(model, el) {
  let given = [];
  follow(model, "_dom_classes", (classes) => {
    el.classList.remove(...given);
    given = classes;
    el.classList.add(...given);
  });
}

/** Sizes the element by the widget's `layout`, where the host gives only a reference to it, as marimo does. */
async function followLayout(model, el) {
  const reference = model.get("layout");
  if (typeof reference !== "string") return;
  const layout = await model.widget_manager.get_model(reference.replace("IPY_MODEL_", ""));
  for (const name of LAYOUT_PROPERTIES) follow(layout, name, (value) => el.style.setProperty(name.replace("_", "-"), value));
}

/** Calls `onChange` with whether the widget has a kernel, now and at each change. Other hosts remove a dead widget. */
function followKernel(model, signal, onChange) {
  // anywidget hides the state of the connection, but Jupyter's model of the widget's layout has it too.
  const layout = model.get("layout");
  const kernel = model.widget_manager?.kernel;
  const report = () => onChange(layout?.comm_live !== false);
  const onGone = () => onChange(false);
  const onStatus = (_, status) => KERNEL_GONE.includes(status) && onGone();
  layout?.on?.("comm_live_update", report);
  kernel?.statusChanged?.connect(onStatus); // ipywidgets does not notice a kernel that crashes or is shut down
  kernel?.disposed?.connect(onGone);
  signal.addEventListener("abort", () => {
    layout?.off?.("comm_live_update", report);
    kernel?.statusChanged?.disconnect(onStatus);
    kernel?.disposed?.disconnect(onGone);
  });
  report();
}

/** Hides the still picture, but only beside this view: another view of the notebook may have no live widget. */
function ruleHiding(still) {
  const inLab = `.jp-OutputArea:has([data-still="${still}"]) .jp-OutputArea-child:has(.${still})`;
  return `${inLab}, .${still}:not(.jp-OutputArea *) { display: none !important; }`;
}

/** While the widget has a kernel, it hides its still picture. Without one, it takes no input and says so. */
function showLiveness(model, el, signal) {
  const still = model.get("_still_class");
  const style = document.head.appendChild(create("style"));
  signal.addEventListener("abort", () => style.remove());
  followKernel(model, signal, (isLive) => {
    style.textContent = isLive ? ruleHiding(still) : "";
    if (isLive) el.dataset.still = still;
    else delete el.dataset.still;
    if (!isLive && el.matches(":fullscreen, :has(:fullscreen)")) document.exitFullscreen();
    el.classList.toggle("tgx-dead", !isLive);
    el.inert = !isLive;
  });
}

/** Wraps the `render` of a widget that can be a cell's output. */
export const hosted = (render) => (context) => {
  const { model, el, signal } = context;
  if (!el.matches(".tgx-part")) {
    followClasses(model, el);
    followLayout(model, el);
    showLiveness(model, el, signal);
    // Otherwise ipywidgets would send the new count of views to a closed widget, and throw.
    model.on("comm:close", () => model.set("_view_count", null));
  }
  const send = (...message) => el.closest(".tgx-dead") || model.send(...message); // a resize still happens when dead
  return render({ ...context, model: { ...model, send } });
};
