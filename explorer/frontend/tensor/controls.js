// The controls around the plot. Each is rebuilt only when its choices change, since a control that was replaced
// would lose the keyboard's focus, or let go of the pointer in the middle of a drag.

import { create, focusedIn } from "../dom.js";

function section(className, describe, build, update = () => {}) {
  const element = create("div", { className });
  let built;
  return {
    element,
    show(view) {
      const description = describe(view);
      if (built !== JSON.stringify(description)) {
        const focused = [...element.querySelectorAll("button, select, input")].indexOf(focusedIn(element));
        built = JSON.stringify(description);
        element.replaceChildren(...build(description, view));
        element.querySelectorAll("button, select, input")[focused]?.focus();
      }
      update(element, view);
    },
  };
}

function menu(label, options, onchange) {
  const select = create("select", { ariaLabel: label, onchange: () => onchange(options[select.selectedIndex][0]) });
  select.append(...options.map(([value, text]) => create("option", { value: String(value) }, text)));
  return create("label", {}, create("small", {}, label), select);
}

export function statisticsSection(kernel) {
  return section(
    "statistics",
    (view) => view.statistics ?? [],
    (statistics) =>
      statistics.map(({ name, text, find }) => {
        const className = ["NaN", "inf"].includes(name) ? "alarm" : "";
        const goes = { title: `Go to the first ${name}`, onclick: () => kernel.send("find", { key: find }) };
        return create(find ? "button" : "div", { className, ...(find && goes) }, create("small", {}, name), text);
      }),
  );
}

/** How the value is quantised, and whether it is shown as real numbers or as codes. */
export function quantisationSection(kernel) {
  return section(
    "quantisation",
    ({ quantisation }) => quantisation && [quantisation.forms, quantisation.text],
    (description) => {
      if (!description) return [];
      const [forms, text] = description;
      const buttons = Object.entries(forms).map(([key, words]) => create("button", { value: key, onclick: () => kernel.send("numbers", { key }) }, words));
      return [create("span", { role: "group", ariaLabel: "Show as" }, ...buttons), create("small", {}, text)];
    },
    (element, view) => {
      for (const button of element.querySelectorAll("button")) button.ariaPressed = String(button.value === view.quantisation.form);
    },
  );
}

export function tabsSection(kernel) {
  return section(
    "tabs",
    (view) => (view.kinds?.length > 1 ? view.kinds : []),
    (kinds) => kinds.map((key) => create("button", { onclick: () => kernel.send("kind", { key }) }, key)),
    (element, view) => {
      for (const tab of element.children) tab.ariaPressed = String(tab.textContent === view.kind);
    },
  );
}

export function pickersSection(kernel) {
  function named(view, axis) {
    const { name, size } = view.axes[axis] ?? {};
    return axis === null ? "none" : `${name ? `${axis}: ${name}` : `axis ${axis}`} · ${size}`;
  }

  return section(
    "pickers",
    (view) => (view.pickers ?? []).map(({ place, role, options }) => [place, role, options.map((axis) => [axis, named(view, axis)])]),
    (pickers) => pickers.map(([key, role, options]) => menu(role, options, (axis) => kernel.send("axis", { key, axis }, key))),
    (element, view) => {
      for (const [at, select] of element.querySelectorAll("select").entries()) select.value = String(view.pickers[at].axis);
    },
  );
}

export function slidersSection(kernel) {
  function slider({ key, label, size, marks }, view) {
    const input = create("input", { type: "range", min: 0, max: size - 1, ariaLabel: label });
    const output = create("output");
    output.style.minWidth = `${String(size - 1).length}ch`;
    input.oninput = () => {
      output.textContent = input.value;
      kernel.send("slide", { key, index: input.valueAsNumber }, key);
    };
    const dots = marks.map(([at, name]) => {
      const dot = create("i", { title: `${name} near ${at}` });
      dot.style.cssText = `left:calc(7px + (100% - 14px) * ${at / (size - 1)});background:${view.special[name]}`;
      return dot;
    });
    const track = create("span", { className: "track" }, input, ...dots);
    return create("label", {}, create("small", { title: label }, label), track, create("small", {}, output, ` / ${size - 1}`));
  }

  return section(
    "sliders",
    (view) => view.sliders,
    (sliders, view) => sliders.map((each) => slider(each, view)),
    (element, view) =>
      view.sliders.forEach(({ key }, at) => {
        if (kernel.isWaiting("slide", key)) return; // the user has dragged on since
        const [input, output] = element.children[at].querySelectorAll("input, output");
        output.textContent = input.value = key < 0 ? view.element : view.index[key];
      }),
  );
}

export function scaleSection(kernel) {
  const describe = ({ scale, held, holds_all, iterates, numbers }) => {
    if (!scale || numbers === "bool") return null;
    const given = held ? (holds_all && !scale.clips ? "all iterations" : "held") : "usual for images";
    return { options: [...Object.entries(scale.options), ...(scale.spans === "given" ? [["given", given]] : [])], iterates };
  };
  return section(
    "scale",
    describe,
    (description) => {
      if (!description) return [];
      const hold = create("input", { type: "checkbox", onchange: () => kernel.send("hold", { on: hold.checked }) });
      const title = description.iterates ? "Use one scale for all iterations" : "Keep this scale when the value changes";
      return [
        menu("scale", description.options, (key) => kernel.send("scale", { key })),
        create("label", { className: "hold", title }, hold, create("small", {}, "hold")),
      ];
    },
    (element, view) => {
      const [select, hold] = element.querySelectorAll("select, input");
      if (!select) return;
      select.value = view.scale.spans;
      if (!kernel.isWaiting("hold")) hold.checked = view.held;
    },
  );
}
