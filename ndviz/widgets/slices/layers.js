// This module has the controls of each channel and overlay, and the histogram with its handles.
import { h } from "../dom.js";
import { draftOf, shareOf } from "./draft.js";
import { button, clamp, onChange, quiet } from "./elements.js";
/** @import {Link} from "./link.js" */
/** @import {Frame, Histogram, Levels} from "./types.js" */

const HANDLE_STEPS = 200;
const LIMIT_NAMES = ["vmin", "vmax"];

/**
 * Returns the value at a place across a histogram, with no more digits than a handle can set.
 * @param {Histogram} histogram
 * @param {number} share
 */
function valueAt({ domain: [low, high], log, linear_width }, share) {
  // If these two were rounded, they would clip the min or the max.
  if (share === 0) return low;
  if (share === 1) return high;
  if (linear_width) {
    const [from, to] = [low, high].map((limit) => Math.asinh(limit / linear_width));
    return linear_width * Math.sinh(from * (1 - share) + to * share);
  }
  if (log) return low ** (1 - share) * high ** share;
  const value = low * (1 - share) + high * share;
  const digits = 4 + Math.log10(Math.abs(value) / (high - low));
  if (!Number.isFinite(digits)) return value;
  return Number(value.toPrecision(clamp(Math.ceil(digits), 3, 17)));
}

/**
 * Returns a histogram with handles for its limits.
 * @param {Link} link
 * @param {number | null} channel With null, the limits are those of the whole picture.
 * @param {string} labelSuffix This tells the channels apart for a screen reader.
 */
export function createRange(link, channel, labelSuffix = "") {
  const number = channel ?? 0;
  /**
   * A drag keeps the frame that it began with, and the limits that it has come to.
   * @type {{frame: Frame, levels?: Levels | null, limits: number[]} | null}
   */
  let drag = null;

  /** @param {(number | null)[]} limits */
  function send(limits) {
    const isLog = Boolean(link.frame?.histograms[number]?.log);
    link.act(["range", channel, ...limits, isLog], "range");
  }

  /** Returns vmin and vmax as they were given. Each is one value, or one for every channel. */
  function givenLimits() {
    return LIMIT_NAMES.map((name) => {
      const given = link.controls?.settings[name];
      return Array.isArray(given) ? given[number] : given;
    });
  }

  /** @param {number} n This is 0 for the low handle, and 1 for the high one. */
  function dragHandle(n) {
    const { frame, levels } = link;
    if (!frame?.histograms[number]) return;
    // The other limit stays where it is seen, even if it was automatic.
    drag ??= { frame, levels, limits: [...frame.histograms[number].range] };
    if (levels && !drag.levels) Object.assign(drag, { frame, levels });
    const [low, high] = handles;
    if (n === 0) low.valueAsNumber = Math.min(low.valueAsNumber, high.valueAsNumber - 1);
    else high.valueAsNumber = Math.max(high.valueAsNumber, low.valueAsNumber + 1);

    const histogram = drag.frame.histograms[number];
    drag.limits[n] = valueAt(histogram, handles[n].valueAsNumber / HANDLE_STEPS);
    boxes[n].value = String(drag.limits[n]);
    const draft = draftOf(drag.frame, drag.levels, number, drag.limits.map((limit) => shareOf(histogram, limit)));
    if (!draft) return send(drag.limits);
    link.preview.draft = draft;
    link.redraw();
  }

  const endDrag = () => drag && send(drag.limits);
  const handles = ["low", "high"].map((end, n) =>
    h("input", {
      type: "range",
      min: 0,
      max: HANDLE_STEPS,
      "aria-label": `${end} end of the colour range${labelSuffix}`,
      oninput: () => dragHandle(n),
      onchange: endDrag,
      onpointerup: endDrag,
    }),
  );
  const boxes = LIMIT_NAMES.map((name, n) => {
    const onchange = () => send(givenLimits().with(n, box.value === "" ? null : box.valueAsNumber));
    const box = h("input", { type: "number", step: "any", class: "end", "aria-label": name + labelSuffix, onchange });
    return box;
  });
  const bars = h("div", { class: "bars", role: "img", "aria-label": `histogram${labelSuffix}` });
  const auto = button("Auto", `auto range${labelSuffix}`, () => send([null, null]));
  const element = h("div", { class: "range" }, boxes[0], h("div", { class: "histogram" }, bars, ...handles), boxes[1], auto);
  // Levels are fetched only when the pointer or the focus is near, so a slider pays nothing for them.
  for (const event of ["pointerenter", "pointerleave", "focusin", "focusout"]) {
    element.addEventListener(event, () => link.expectDrag(element.matches(":hover, :focus-within")));
  }

  /** @type {(histogram: Histogram) => void} */
  const showHistogram = onChange(({ counts, fills, range_texts, domain_texts }) => {
    // The heights are square roots, or a dark background would leave no height for the rest.
    const tallest = Math.sqrt(Math.max(1, ...counts));
    const heights = counts.map((count) => count && 4 + (96 * Math.sqrt(count)) / tallest);
    bars.replaceChildren(...heights.map((height, n) => h("span", { style: `height:${height}%;background:${fills[n]}` })));
    bars.title = `The values run from ${domain_texts.join(" to ")}. Each bar shows the square root of its count.`;
    range_texts.forEach((text, n) => {
      handles[n].setAttribute("aria-valuetext", text);
      boxes[n].placeholder = text;
    });
  });
  /** @type {(limits: (number | null)[]) => void} */
  const showLimits = onChange((limits) => limits.forEach((limit, n) => (boxes[n].value = String(limit ?? ""))));

  function update() {
    const histogram = link.frame?.histograms[number];
    element.hidden = !histogram;
    if (!histogram) return;
    showHistogram(histogram);
    // While a handle is dragged, the kernel's answers lag behind it.
    if (link.isWaiting || link.preview.draft || handles.some((handle) => handle.matches(":active"))) return;
    drag = null;
    showLimits(givenLimits());
    handles.forEach((handle, n) => (handle.valueAsNumber = shareOf(histogram, histogram.range[n]) * HANDLE_STEPS));
  }
  return { element, update };
}

/**
 * @param {string} name
 * @param {(isOn: boolean) => void} onSwitch
 */
function createSwitch(name, onSwitch) {
  const box = h("input", { type: "checkbox", "aria-label": `show ${name}`, onchange: () => onSwitch(box.checked) });
  return { box, label: h("label", { title: name }, box, h("span", {}, name)) };
}

/** @type {(link: Link, number: number, name: string) => {element: HTMLElement, update: () => void}} */
function createChannelRow(link, number, name) {
  const { box, label } = createSwitch(name, (isOn) => link.act(["switch", number, isOn]));
  const onchange = () => link.act(["colour", number, colour.value]);
  const colour = h("input", { type: "color", "aria-label": `colour of ${name}`, onchange });
  const range = createRange(link, number, ` of ${name}`);
  function update() {
    const histogram = link.frame?.histograms[number];
    if (histogram && !link.isWaiting) box.checked = histogram.on;
    if (histogram && document.activeElement !== colour) colour.value = histogram.colour;
    range.update();
  }
  return { element: h("div", { class: "layer" }, label, colour, range.element), update };
}

/** @type {typeof createChannelRow} */
function createOverlayRow(link, number, name) {
  const send = (/** @type {number} */ opacity) => link.act(["opacity", number, opacity], `opacity ${number}`);
  const { box, label } = createSwitch(name, (isOn) => send(isOn ? slider.valueAsNumber || 0.5 : 0));
  const oninput = () => send(slider.valueAsNumber);
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.05, "aria-label": `opacity of ${name}`, oninput });
  function update() {
    if (link.isWaiting) return;
    const [, opacity] = link.controls?.overlays[number] ?? [];
    box.checked = Boolean(opacity);
    if (opacity) slider.valueAsNumber = opacity;
  }
  return { element: h("div", { class: "layer" }, label, h("div", { class: "range" }, quiet("opacity"), slider)), update };
}

/**
 * Returns a row for each channel of a composite, and for each overlay.
 * @param {Link} link
 */
export function createLayers(link) {
  const element = h("div", { class: "layers live" });
  /** @type {ReturnType<typeof createChannelRow>[]} */
  let rows = [];
  /** @type {(names: string[][]) => void} */
  const arrange = onChange(([channels, overlays]) => {
    rows = channels.map((name, n) => createChannelRow(link, n, name));
    rows.push(...overlays.map((name, n) => createOverlayRow(link, n, name)));
    element.replaceChildren(...rows.map((row) => row.element));
  });
  function update() {
    const { controls, frame } = link;
    if (!controls) return;
    const channels = controls.composite && frame ? frame.histograms : [];
    arrange([channels.map(({ name }) => name), controls.overlays.map(([name]) => name)]);
    for (const row of rows) row.update();
  }
  return { element, update };
}
