import { h } from "../dom.js";
import { zoom } from "./pointing.js";
import { chooser } from "./sliders.js";
/** @import {Link} from "./link.js" */

/**
 * @param {string} text
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(text, label, onclick) {
  return h("button", { type: "button", "aria-label": label, title: label, onclick }, text);
}

/** @param {(Node | string)[]} members */
export function group(...members) {
  return h("span", { class: "group" }, ...members);
}

/**
 * The plane, the zoom, and the jumps.
 * @param {Link} link
 * @param {{selecting: boolean}} tool
 */
export function createToolbar(link, tool) {
  const rows = chooser("axis on rows", (value) => link.set({ rows: value ? +value : null }));
  const cols = chooser("axis on columns", (value) => link.set({ cols: +value }));
  const swap = button("⇄", "swap rows and columns", () => link.act(["swap"]));
  const part = chooser("part to show", (value) => link.set({ part: value }));
  const fit = button("Fit", "fit the whole plane", () => link.set({ viewport: {} }));
  const select = button("Select", "select by dragging, as with Shift", () => {
    tool.selecting = !tool.selecting;
    select.setAttribute("aria-pressed", String(tool.selecting));
  });
  select.setAttribute("aria-pressed", "false");
  const jumps = ["NaN", "inf", "min", "max"].map((name) =>
    button(name, `go to the next ${name}`, () => link.act(["goto", name.toLowerCase()])),
  );
  const typed = h("input", {
    type: "text",
    class: "typed",
    placeholder: "index",
    "aria-label": "go to an index",
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && typed.value.trim()) link.act(["type", typed.value]);
    },
  });
  const plane = group(rows.select, swap, cols.select);
  const element = h(
    "div",
    { class: "row live toolbar" },
    plane,
    part.select,
    group(button("−", "zoom out", () => zoom(link, -1)), button("+", "zoom in", () => zoom(link, 1)), fit, select),
    group(h("span", { class: "quiet" }, "go to"), ...jumps, typed),
  );

  function update() {
    if (!link.controls) return;
    const { axes, settings, parts } = link.controls;
    const choices = axes.flatMap((axis, number) =>
      axis.size > 1 || axis.role === "rows" || axis.role === "cols" ? [[String(number), axis.name]] : [],
    );
    rows.update([...choices.map(([value, name]) => [value, `${name} ↓`]), ["", "line"]], settings.rows);
    cols.update(choices.map(([value, name]) => [value, `${name} →`]), settings.cols);
    plane.hidden = choices.length < 2;
    swap.disabled = settings.rows === null;
    part.update(parts, settings.part);
    part.select.hidden = parts.length < 2;
  }
  return { element, update };
}
