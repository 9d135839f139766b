import { h } from "../dom.js";
import { chooser } from "./sliders.js";
import { onChange } from "./stage.js";
import { button, group } from "./toolbar.js";
/** @import {Link} from "./link.js" */
/** @import {Histogram} from "./types.js" */

const HANDLE_STEPS = 200;
const END_NAMES = ["vmin", "vmax"];

/**
 * The colour map, and its range on a histogram.
 * @param {Link} link
 */
export function createColours(link) {
  /** @param {number} share From 0 to 1, across the histogram. */
  function valueAt(share) {
    const [low, high] = link.frame?.histogram?.domain ?? [0, 1];
    if (share === 0 || share === 1) return share ? high : low; // Rounded, it would clip the extreme.
    const isLog = link.frame?.histogram?.log;
    const value = isLog ? low ** (1 - share) * high ** share : low * (1 - share) + high * share;
    const digits = 4 + Math.log10(Math.abs(value) / (high - low));
    return isLog || !Number.isFinite(digits) ? value : +value.toPrecision(Math.min(17, Math.max(3, Math.ceil(digits))));
  }

  const handles = END_NAMES.map((name, n) => {
    const handle = h("input", {
      type: "range",
      min: 0,
      max: HANDLE_STEPS,
      "aria-label": `${n ? "high" : "low"} end of the colour range`,
      oninput: () => {
        const other = handles[1 - n].valueAsNumber;
        handle.valueAsNumber = n ? Math.max(handle.valueAsNumber, other + 1) : Math.min(handle.valueAsNumber, other - 1);
        // The other end stays where it is seen, though it was automatic.
        const kept = link.controls?.settings[END_NAMES[1 - n]] ?? valueAt(link.frame?.histogram?.handles[1 - n] ?? 1 - n);
        link.act(["set", { [name]: valueAt(handle.valueAsNumber / HANDLE_STEPS), [END_NAMES[1 - n]]: kept }], "range");
      },
    });
    return handle;
  });
  const boxes = END_NAMES.map((name) => {
    const box = h("input", {
      type: "number",
      step: "any",
      class: "end",
      "aria-label": name,
      onchange: () => link.set({ [name]: box.value === "" ? null : box.valueAsNumber }),
    });
    return box;
  });
  const cmap = chooser("colour map", (value) => link.set({ cmap: value || null }));
  const scope = chooser("range fitted to", (value) => 
    link.set({ per_slice: value === "true", scale_by: /\d/.test(value) ? +value : null, vmin: null, vmax: null }),
  );
  const spacing = chooser("spacing of colours", (value) => link.set({ log_scale: value === "true" }));
  const pool = chooser("what a pixel shows", (value) => link.set({ pool: value }));
  const automatic = button("Auto", "auto range", () => link.set({ vmin: null, vmax: null }));
  const bars = h("div", { class: "bars", role: "img", "aria-label": "histogram" });
  const labels = h("div", { class: "domain quiet" });
  const element = h(
    "div",
    { class: "row colours" },
    h("div", { class: "histogram" }, bars, h("div", { class: "handles" }, ...handles), labels),
    h("div", {}, h("div", { class: "row" }, cmap.select, scope.select, spacing.select), h("div", { class: "row" }, group(boxes[0], "to", boxes[1], automatic), pool.select)),
  );

  /** @type {(histogram: Histogram) => void} */
  const showHistogram = onChange(({ counts, fills, ends, ...rest }) => {
    const most = Math.max(1, ...counts);
    bars.replaceChildren(...counts.map((count, n) => h("span", { style: `height:${count && 3 + (97 * count) / most}%;background:${fills[n]}` })));
    labels.replaceChildren(...rest.labels.map((text) => h("span", {}, text)));
    ends.forEach((text, n) => {
      handles[n].setAttribute("aria-valuetext", text);
      boxes[n].placeholder = text;
    });
  });
  /** @type {(ends: (number | null)[]) => void} */
  const showEnds = onChange((ends) => ends.forEach((end, n) => (boxes[n].value = String(end ?? ""))));

  function update() {
    if (!link.controls) return;
    const { settings, cmaps, axes } = link.controls;
    cmap.update([["", "automatic colours"], ...cmaps.map((name) => [name])], settings.cmap);
    const drawn = axes.flatMap(({ name, role }, n) => (["rows", "cols", "facets", "colour"].includes(role) || n === settings.scale_by ? [[`${n}`, `each of ${name}`]] : []));
    scope.update([["false", "whole array"], ["true", "each slice"], ...drawn], settings.scale_by ?? settings.per_slice);
    pool.update(["auto", "mean", "max", "min"].map((name) => [name, `pool: ${name}`]), settings.pool);
    spacing.update([["false", "linear"], ["true", "log"]], link.frame?.histogram?.log ?? false);
    cmap.select.disabled = !link.frame?.codes || link.frame.line;
    spacing.select.disabled = Boolean(link.frame?.rgb);
    showEnds(END_NAMES.map((name) => settings[name]));
    const histogram = link.frame?.histogram;
    if (!histogram) return;
    showHistogram(histogram);
    // While a handle is dragged, the kernel's answers lag behind it.
    if (!link.isWaiting) handles.forEach((handle, n) => (handle.valueAsNumber = histogram.handles[n] * HANDLE_STEPS));
  }
  return { element, update };
}
