import { h } from "../dom.js";
import { createRange } from "./layers.js";
import { chooser } from "./sliders.js";
import { button } from "./toolbar.js";
/** @import {Link} from "./link.js" */

/**
 * The controls that are folded away: the colours, the way up, and selecting.
 * @param {Link} link
 * @param {{selecting: boolean}} tool
 */
export function createSettings(link, tool) {
  const range = createRange(link, null, "");
  const cmap = chooser("colour map", (value) => link.set({ cmap: value || null }));
  const scope = chooser("range fitted to", (value) =>
    link.set({ per_slice: value === "true", scale_by: /\d/.test(value) ? +value : null, vmin: null, vmax: null }),
  );
  const spacing = chooser("spacing of colours", (value) => link.set({ log_scale: value === "true" }));
  const pool = chooser("what a pixel shows", (value) => link.set({ pool: value }));
  const origin = chooser("where row 0 is", (value) => link.set({ origin: value }));
  const select = button("Select", "select by dragging, as with Shift", () => {
    tool.selecting = !tool.selecting;
    select.setAttribute("aria-pressed", String(tool.selecting));
  });
  select.setAttribute("aria-pressed", "false");
  const typed = h("input", {
    type: "text",
    class: "typed",
    placeholder: "go to 3, 40, 96:112",
    "aria-label": "go to an index",
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && typed.value.trim()) link.act(["type", typed.value]);
    },
  });
  const element = h(
    "div",
    {},
    range.element,
    h("div", { class: "row" }, cmap.select, scope.select, spacing.select, pool.select, origin.select),
    h("div", { class: "row" }, typed, select),
  );

  function update() {
    const { controls, frame } = link;
    if (!controls) return;
    const { settings, cmaps, axes, composite, collapsed } = controls;
    cmap.update([["", "automatic colours"], ...cmaps.map((name) => [name])], composite ? "" : settings.cmap);
    const isDrawn = (/** @type {string} */ role) => !composite && settings.view === "slice" && ["rows", "cols", "facets", "colour"].includes(role);
    const each = axes.flatMap(({ name, role }, n) => (isDrawn(role) || n === settings.scale_by ? [[`${n}`, `each of ${name}`]] : []));
    // A sum, for one, is not within the array's range.
    const spans = collapsed ? [["false", "this projection"]] : [["false", "whole array"], ["true", "each slice"]];
    scope.update([...spans, ...each], settings.scale_by ?? (settings.per_slice && !collapsed));
    pool.update(["auto", "mean", "max", "min"].map((name) => [name, `pool: ${name}`]), settings.pool);
    origin.update(["auto", "upper", "lower"].map((name) => [name, `origin: ${name}`]), settings.origin);
    spacing.update([["false", "linear"], ["true", "log"]], frame?.histograms[0]?.log ?? false);
    const hasChannels = axes.some(({ role }) => role === "colour");
    cmap.select.disabled = hasChannels || Boolean(frame?.line);
    spacing.select.disabled = hasChannels && !composite;
    origin.select.disabled = settings.rows == null;
    if (composite) range.element.hidden = true;
    else range.update();
  }
  return { element, update };
}
