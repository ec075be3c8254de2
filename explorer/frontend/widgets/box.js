// A column of parts, each of which is an anywidget.

import { create } from "../dom.js";
import { followClasses, hosted } from "./host.js";

async function render({ model, el, host, signal }) {
  async function renderPart(reference) {
    const element = el.appendChild(create("div", { className: "tgx-part" }));
    const [partModel, part] = await Promise.all([host.getModel(reference), host.getWidget(reference)]);
    followClasses(partModel, element);
    await part.render({ el: element, signal });
  }

  el.classList.add("tgx-box");
  await Promise.all(model.get("children").map(renderPart));
}

export default { render: hosted(render) };
