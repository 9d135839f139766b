// Paints the shape explorer's frames and reports gestures. Python works out every change.

import { cellsIn, sourcesOf, fly, followPointer, placeOf, prefersReducedMotion } from "../../display/explain/explain.js";
import { copyButton, h, mount, requester } from "../dom.js";

/**
 * @typedef {{text: string, tint: string, line: string, offers: Record<string, any>}} AxisFrame
 * @typedef {{expression: string, library: string, code: string, picture: string, axes: AxisFrame[], canUndo: boolean}} Frame
 * @typedef {(action: string, axis?: number, text?: string) => void} Report
 */

const MOVE_MS = 450;

/**
 * The controls of one axis.
 * @param {AxisFrame} frame
 * @param {number} axis
 * @param {Report} report
 */
function axisRow({ text, tint, line, offers }, axis, report) {
  /** @type {(action: string, label: string) => Record<string, any>} */
  const common = (action, label) => ({ "data-key": `${action} ${axis}`, "aria-label": label });
  /** @type {(action: string, face: string, label: string) => HTMLElement} */
  const button = (action, face, label) => {
    const own = { type: "button", title: offers[action], disabled: !offers[action] };
    return h("button", { ...common(action, label), ...own, onclick: () => report(action, axis) }, face);
  };
  /** @type {(action: string, face: string) => HTMLElement} */
  const menu = (action, face) => {
    const choices = Object.keys(offers[action] ?? {}).map((choice) => h("option", {}, choice));
    const own = { ...common(action, `${face} axis ${axis}`), disabled: !choices.length };
    const select = h("select", own, h("option", { value: "" }, face), ...choices);
    select.addEventListener("change", () => {
      if (select.value) report(action, axis, select.value);
      select.value = "";
    });
    return select;
  };
  const slice = h("input", { ...common("slice", `Slice axis ${axis}`), placeholder: "Slice", title: "A position or a slice, such as 0 or 1:3, then Enter", spellcheck: "false" });
  slice.addEventListener("keydown", (event) => event.key === "Enter" && report("slice", axis, slice.value));
  const chip = h("span", { class: "axis" }, text);
  Object.assign(chip.style, { background: tint, borderColor: line });
  return h(
    "div",
    { class: "axis-row", role: "group", "aria-label": `axis ${axis}` },
    h("span", { class: "name" }, h("span", { class: "quiet" }, `axis ${axis} `), chip),
    h(
      "span",
      { class: "tools" },
      button("earlier", "↑", `Move axis ${axis} earlier`),
      button("later", "↓", `Move axis ${axis} later`),
      button("merge", "Merge", `Merge axis ${axis} with the next`),
      menu("split", "Split"),
      button("squeeze", "Squeeze", `Squeeze axis ${axis}`),
      button("add", "Add", `Add an axis before axis ${axis}`),
      button("flip", "Flip", `Flip axis ${axis}`),
      slice,
      menu("reduce", "Reduce"),
    ),
  );
}

/**
 * Each cell of the result, with the ids of the input cells that it is made from.
 * @param {HTMLElement} picture
 */
function resultCells(picture) {
  const cards = picture.querySelectorAll(".ndviz-card");
  return [...cellsIn(cards[cards.length - 1])].map(([id, cell]) => ({
    cell,
    origins: cards.length > 1 ? sourcesOf(cell) : [id],
  }));
}

/**
 * Show a new picture, and move its cells from where their origins were in the old one.
 * @param {HTMLElement} stage
 * @param {string} html Made by Python, which has escaped all text.
 */
function repaint(stage, html) {
  /** @type {() => HTMLElement | null} */
  const current = () => stage.querySelector(".ndviz-explain");
  const old = current();
  /** @type {Map<string, DOMRect>} */
  const places = new Map();
  for (const { cell, origins } of old ? resultCells(old) : []) {
    for (const id of origins) if (old && !places.has(id)) places.set(id, placeOf(old, cell));
  }
  const wasOpen = stage.querySelector("details")?.open;
  stage.innerHTML = html;
  const picture = current();
  if (!picture) return;
  if (wasOpen) stage.querySelector("details")?.setAttribute("open", "");
  followPointer(picture);
  if (!old || prefersReducedMotion()) return;
  const inputs = cellsIn(picture);
  const trips = resultCells(picture).flatMap(({ cell, origins }) =>
    origins.flatMap((id) => {
      const source = inputs.get(id);
      const looksLike = origins.length > 1 && source ? source : cell;
      return source ? [{ from: places.get(id) ?? placeOf(picture, source), looksLike, to: cell }] : [];
    }),
  );
  fly(picture, trips, MOVE_MS);
}

/** @param {{model: import("../dom.js").Model, el: HTMLElement}} context */
function render({ model, el }) {
  const root = mount(el, model.get("_uid"), "ndviz-shape", "Shape explorer");
  /** @type {() => Frame} */
  const frame = () => model.get("_frame");
  const send = requester(model, root);
  /** The control that gets the focus. It follows a moved axis, so that a second press moves it on. */
  let moved = "";
  /** @type {Report} */
  const report = (action, axis = 0, text = "") => {
    moved = "";
    if (action === "earlier") moved = `earlier ${axis - 1}`;
    if (action === "later") moved = `later ${axis + 1}`;
    send({ action, axis, text });
  };

  const field = h("input", { class: "expression", "aria-label": "Expression", spellcheck: "false" });
  field.addEventListener("keydown", (event) => event.key === "Enter" && report("type", 0, field.value));
  /** @type {(face: string, act: () => void) => HTMLButtonElement} */
  const button = (face, act) => h("button", { type: "button", "data-key": face, onclick: act }, face);
  const undo = button("Undo", () => report("undo"));
  const reset = button("Reset", () => report("type", 0, "x"));
  const error = h("div", { class: "error", role: "alert" });
  const axes = h("div", { class: "axes" });
  const stage = h("div", { class: "stage" });
  const library = h("span", { class: "quiet lead" });
  const code = h("code", { class: "numpy", "aria-live": "polite" });
  const apply = button("Apply", () => report("type", 0, field.value));
  const append = button("Add a last axis", () => report("add", frame().axes.length));
  root.append(
    h("div", { class: "row" }, field, apply, undo, reset),
    error,
    axes,
    h("div", { class: "row" }, append, library, code, copyButton(() => frame().code)),
    stage,
  );

  function paint() {
    const focused = document.activeElement;
    const key = focused instanceof HTMLElement && root.contains(focused) ? moved || focused.dataset.key : undefined;
    moved = "";
    field.value = frame().expression;
    library.textContent = frame().library;
    code.textContent = frame().code;
    undo.disabled = !frame().canUndo;
    reset.disabled = frame().expression === "x";
    axes.replaceChildren(...frame().axes.map((own, axis) => axisRow(own, axis, report)));
    repaint(stage, frame().picture);
    // The control that was used has been replaced, and may be gone or disabled.
    if (key) /** @type {HTMLElement} */ (root.querySelector(`[data-key="${key}"]:enabled`) ?? field).focus();
  }
  function paintError() {
    error.textContent = model.get("_error");
    field.setAttribute("aria-invalid", String(Boolean(error.textContent)));
  }

  model.on("change:_frame", paint);
  model.on("change:_error", paintError);
  paint();
  paintError();
}

export default { render };
