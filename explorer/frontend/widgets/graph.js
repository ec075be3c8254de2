// Shows the SVG that the kernel draws, and tells the kernel what is clicked.

import { ARROWS, create } from "../dom.js";
import { areaOf } from "../graph/camera.js";
import { addBreakpointDots, paint, rewriteFacts, writeBadges } from "../graph/overlays.js";
import { FOLDABLE, Stage } from "../graph/stage.js";
import { showBar } from "./graph_bar.js";
import { follow } from "./patch.js";

/** For each of these traits of the widget, the function that puts it on the picture. */
const OVERLAYS = { badges: writeBadges, _colours: paint, _options: addBreakpointDots, _fact_texts: rewriteFacts };

const FRAME = `
  <div class="bar"></div>
  <div class="stage">
    <div class="viewport" tabindex="0" role="application"
      aria-label="The graph. Arrow keys move between nodes, and Enter opens or closes a scope."></div>
    <div class="problem" role="alert"></div>
    <div class="zoom"><button title="Full screen (Z)" aria-label="Full screen" data-shortcut="z"><i></i></button></div>
  </div>
  <div class="legend"></div>`;

/** The box that an arrow key leads to: along an edge, up to a producer or down to a consumer; else the nearest. */
function neighbour(svg, from, [right, down]) {
  const centre = (element) => {
    const { x, y, width, height } = areaOf(element);
    return [x + width / 2, element.matches(".heading") ? y : y + height / 2];
  };
  const [x, y] = centre(from);
  const [own, other] = down > 0 ? ["source", "target"] : ["target", "source"];
  const joined = [...svg.querySelectorAll(`.arrow:not(.back)[data-${own}="${from.dataset.key}"]`)].map((arrow) =>
    svg.querySelector(`.box[data-key="${arrow.dataset[other]}"]`),
  );
  const candidates = down && joined.length ? joined : [...svg.querySelectorAll(".box")];
  const distances = candidates.map((box) => {
    const [across, along] = centre(box).map((at, axis) => at - [x, y][axis]);
    const ahead = across * right + along * down;
    return ahead > 1 ? ahead + (down ? 1 : 4) * Math.abs(across * down + along * right) : Infinity;
  });
  const least = Math.min(...distances);
  return least < Infinity ? candidates[distances.indexOf(least)] : null;
}

function render({ model, el }) {
  el.classList.add("tgx", "tgx-graph");
  el.dataset.lmSuppressShortcuts = "true";
  el.innerHTML = FRAME;
  const fullScreen = el.querySelector(".zoom button");
  const stage = new Stage(el, { onReady, onClick, onKey });
  const overlay = (trait) => stage.svg && OVERLAYS[trait](stage.svg, model.get(trait));
  const focus = () => stage.focus(model.get("_focus").key);

  function draw() {
    const isInPlace = stage.show(create("div", { innerHTML: model.get("svg") }).querySelector("svg"));
    stage.mark(model.get("marks"));
    Object.keys(OVERLAYS).forEach(overlay);
    if (stage.isReady && !isInPlace) focus();
  }

  function onReady() {
    draw();
    stage.focus("root");
    focus();
  }

  function onClick(target) {
    const element = target.closest("[data-key]");
    const instance = target.closest("[data-instance]")?.dataset.instance;
    if (instance) {
      stage.willToggle(element, instance);
      return model.send({ action: "instance", key: instance });
    }
    let action = target.matches(".stop") ? "breakpoint" : "select";
    if (element?.matches(FOLDABLE)) {
      stage.willToggle(element);
      action = "toggle";
    }
    model.send({ action, key: element?.dataset.key ?? null });
  }

  /** An arrow key moves the selection, and Enter opens or closes a scope. With Shift, arrow keys pan instead. */
  function onKey({ key, shiftKey }) {
    const selected = el.querySelector(".box.selected, .heading.selected");
    if (shiftKey) return false;
    if (ARROWS[key]) walkTo(selected ? neighbour(stage.svg, selected, ARROWS[key]) : stage.centralBox());
    else if (key === "Enter" && selected?.matches(FOLDABLE)) onClick(selected);
    else return false;
    return true;
  }

  function walkTo(box) {
    if (!box) return;
    stage.focus(box.dataset.key);
    model.send({ action: "select", key: box.dataset.key });
  }

  showBar(el.querySelector(".bar"), model);
  fullScreen.hidden = !document.fullscreenEnabled;
  fullScreen.onclick = () => {
    if (document.fullscreenElement) document.exitFullscreen();
    else if (!fullScreen.hidden) (el.closest(".tgx-explorer") ?? el).requestFullscreen();
  };
  follow(model, "problem", (problem) => (el.querySelector(".problem").textContent = problem));
  follow(model, "_colours", ({ legend }) => (el.querySelector(".legend").innerHTML = legend));
  model.on("change:svg", draw);
  model.on("change:marks", () => stage.mark(model.get("marks")));
  for (const trait of Object.keys(OVERLAYS)) model.on(`change:${trait}`, () => overlay(trait));
  model.on("change:_focus", () => queueMicrotask(focus)); // after a new picture in the same message
  return () => stage.resizeObserver.disconnect();
}

export default { render };
