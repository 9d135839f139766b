import { h } from "../dom.js";
import { zoom } from "./pointing.js";
import { chooser } from "./sliders.js";
import { onChange } from "./stage.js";
/** @import {Link} from "./link.js" */
/** @import {Controls} from "./types.js" */

const MODES = [
  ["slice", "Slice", "one plane"],
  ["ortho", "Ortho", "three planes through the cursor"],
  ["volume", "3-D", "the volume in 3-D"],
];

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
 * The plane, the kind of view, the zoom, and the jumps.
 * @param {Link} link
 */
export function createToolbar(link) {
  const rows = chooser("axis on rows", (value) => link.set({ rows: value ? +value : null }));
  const cols = chooser("axis on columns", (value) => link.set({ cols: +value }));
  const swap = button("⇄", "swap rows and columns", () => link.act(["swap"]));
  const part = chooser("part to show", (value) => link.set({ part: value }));
  const modes = MODES.map(([view, text, label]) => button(text, label, () => link.set({ view })));
  const translucent = button("Translucent", "translucent, or else a maximum projection", () =>
    link.set({ translucent: !link.controls?.settings.translucent }),
  );
  const fit = button("Fit", "fit the whole plane", () => link.set({ viewport: {} }));
  const jumps = ["NaN", "inf", "min", "max"].map((name) =>
    button(name, `go to the next ${name}`, () => link.act(["goto", name.toLowerCase()])),
  );
  const [plane, kinds] = [group(rows.select, swap, cols.select), group(...modes, translucent)];
  const goTo = group(h("span", { class: "quiet" }, "go to"), ...jumps);
  const zooms = group(button("−", "zoom out", () => zoom(link, -1)), button("+", "zoom in", () => zoom(link, 1)), fit);
  const element = h("div", { class: "row live toolbar" }, plane, part.select, kinds, zooms, goTo);

  /** @type {(controls: Controls) => void} */
  const show = onChange(({ axes, settings, parts, solid, arrow }) => {
    const choices = axes.flatMap((axis, number) =>
      axis.size > 1 || axis.role === "rows" || axis.role === "cols" ? [[String(number), axis.title]] : [],
    );
    rows.update([...choices.map(([value, name]) => [value, `${name} ${+value === settings.rows ? arrow : "↓"}`]), ["", "line"]], settings.rows);
    cols.update(choices.map(([value, name]) => [value, `${name} →`]), settings.cols);
    rows.select.style.setProperty("--accent", axes[settings.rows]?.accent ?? "transparent");
    cols.select.style.setProperty("--accent", axes[settings.cols]?.accent ?? "transparent");
    plane.hidden = choices.length < 2;
    swap.disabled = settings.rows == null;
    part.update(parts, settings.part);
    part.select.hidden = parts.length < 2;
    kinds.hidden = !solid;
    modes.forEach((mode, n) => mode.setAttribute("aria-pressed", String(settings.view === MODES[n][0])));
    translucent.setAttribute("aria-pressed", String(settings.translucent));
    translucent.hidden = !(goTo.hidden = settings.view === "volume");
  });
  return { element, update: () => link.controls && show(link.controls) };
}
