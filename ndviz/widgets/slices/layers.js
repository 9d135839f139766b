import { h } from "../dom.js";
import { drafted, shareOf } from "./draft.js";
import { onChange } from "./stage.js";
import { button } from "./toolbar.js";
/** @import {Link} from "./link.js" */
/** @import {Frame, Histogram, Levels} from "./types.js" */

const HANDLE_STEPS = 200;
const END_NAMES = ["vmin", "vmax"];

/**
 * @param {Histogram} histogram
 * @param {number} share From 0 to 1, across it.
 */
function valueAt({ domain: [low, high], log }, share) {
  if (share === 0 || share === 1) return share ? high : low; // Rounded, it would clip the extreme.
  const value = log ? low ** (1 - share) * high ** share : low * (1 - share) + high * share;
  const digits = 4 + Math.log10(Math.abs(value) / (high - low));
  return log || !Number.isFinite(digits) ? value : +value.toPrecision(Math.min(17, Math.max(3, Math.ceil(digits))));
}

/**
 * A histogram with handles for its range: of a channel, or else of the whole picture.
 * @param {Link} link
 * @param {number | null} channel
 * @param {string} name
 */
export function createRange(link, channel, name) {
  const [number, of] = [channel ?? 0, channel === null ? "" : ` of ${name}`];
  /** @type {(ends: (number | null)[]) => void} */
  const send = (ends) => link.act(["range", channel, ...ends, Boolean(link.frame?.histograms[number]?.log)], "range");
  const given = () => END_NAMES.map((end) => [link.controls?.settings[end]].flat()).map((each) => each[each.length > 1 ? number : 0]);
  /** What a drag began with, and the ends that it has come to. @type {{frame: Frame, levels?: Levels | null, ends: number[]} | null} */
  let drag = null;

  const handles = END_NAMES.map((_, n) => {
    const handle = h("input", {
      type: "range",
      min: 0,
      max: HANDLE_STEPS,
      "aria-label": `${n ? "high" : "low"} end of the colour range${of}`,
      oninput: () => {
        if (!link.frame?.histograms[number]) return;
        // The other end stays where it is seen, though it was automatic.
        drag ??= { frame: link.frame, levels: link.levels, ends: [...link.frame.histograms[number].range] };
        if (!drag.levels && link.levels) [drag.frame, drag.levels] = [link.frame, link.levels];
        const [histogram, other] = [drag.frame.histograms[number], handles[1 - n].valueAsNumber];
        handle.valueAsNumber = n ? Math.max(handle.valueAsNumber, other + 1) : Math.min(handle.valueAsNumber, other - 1);
        drag.ends[n] = valueAt(histogram, handle.valueAsNumber / HANDLE_STEPS);
        boxes[n].value = String(drag.ends[n]);
        const draft = drafted(drag.frame, drag.levels, number, drag.ends.map((end) => shareOf(histogram, end)));
        if (draft) link.redraw(draft);
        else send(drag.ends);
      },
      onchange: () => drag && send(drag.ends),
      onpointerup: () => drag && send(drag.ends),
    });
    return handle;
  });
  const boxes = END_NAMES.map((end, n) => {
    const onchange = () => send(given().with(n, box.value === "" ? null : box.valueAsNumber));
    const box = h("input", { type: "number", step: "any", class: "end", "aria-label": end + of, onchange });
    return box;
  });
  const bars = h("div", { class: "bars", role: "img", "aria-label": `histogram${of}` });
  const element = h(
    "div",
    { class: "range" },
    boxes[0],
    h("div", { class: "histogram" }, bars, ...handles),
    boxes[1],
    button("Auto", `auto range${of}`, () => send([null, null])),
  );
  // Its values are fetched when a hand or the focus comes near, so a step to the next slice pays nothing.
  const expect = () => link.expectDrag(element.matches(":hover, :focus-within"));
  for (const event of ["pointerenter", "pointerleave", "focusin", "focusout"]) element.addEventListener(event, expect);

  /** @type {(histogram: Histogram) => void} */
  const showHistogram = onChange(({ counts, fills, ends, labels }) => {
    // Roots, or a dark background would leave no height for the rest.
    const most = Math.sqrt(Math.max(1, ...counts));
    bars.replaceChildren(...counts.map((count, n) => h("span", { style: `height:${count && 4 + (96 * Math.sqrt(count)) / most}%;background:${fills[n]}` })));
    bars.title = `${labels.join(" to ")}; heights are the roots of the counts`;
    ends.forEach((text, n) => {
      handles[n].setAttribute("aria-valuetext", text);
      boxes[n].placeholder = text;
    });
  });
  /** @type {(ends: (number | null)[]) => void} */
  const showEnds = onChange((ends) => ends.forEach((end, n) => (boxes[n].value = String(end ?? ""))));

  function update() {
    const histogram = link.frame?.histograms[number];
    element.hidden = !histogram;
    if (!histogram) return;
    showHistogram(histogram);
    // While a handle is dragged, the kernel's answers lag behind it.
    if (link.isWaiting || link.draft || handles.some((handle) => handle.matches(":active"))) return;
    drag = null;
    showEnds(given());
    handles.forEach((handle, n) => (handle.valueAsNumber = shareOf(histogram, histogram.range[n]) * HANDLE_STEPS));
  }
  return { element, update };
}

/**
 * @param {string} name
 * @param {(isOn: boolean) => void} switched
 */
function createSwitch(name, switched) {
  const box = h("input", { type: "checkbox", "aria-label": `show ${name}`, onchange: () => switched(box.checked) });
  return { box, label: h("label", { title: name }, box, h("span", {}, name)) };
}

/**
 * @param {Link} link
 * @param {number} number
 * @param {string} name
 */
function createChannelRow(link, number, name) {
  const { box, label } = createSwitch(name, (isOn) => link.act(["switch", number, isOn]));
  const onchange = () => link.act(["colour", number, colour.value]);
  const colour = h("input", { type: "color", "aria-label": `colour of ${name}`, onchange });
  const range = createRange(link, number, name);
  function update() {
    const histogram = link.frame?.histograms[number];
    if (histogram && !link.isWaiting) box.checked = histogram.on;
    if (histogram && document.activeElement !== colour) colour.value = histogram.colour;
    range.update();
  }
  return { element: h("div", { class: "layer" }, label, colour, range.element), update };
}

/**
 * @param {Link} link
 * @param {number} number
 * @param {string} name
 */
function createOverlayRow(link, number, name) {
  const send = (/** @type {number} */ opacity) => link.act(["opacity", number, opacity], `opacity ${number}`);
  const { box, label } = createSwitch(name, (isOn) => send(isOn ? slider.valueAsNumber || 0.5 : 0));
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.05, "aria-label": `opacity of ${name}`, oninput: () => send(slider.valueAsNumber) });
  function update() {
    const [, opacity] = link.controls?.overlays[number] ?? [];
    if (link.isWaiting) return;
    box.checked = Boolean(opacity);
    if (opacity) slider.valueAsNumber = opacity;
  }
  return { element: h("div", { class: "layer" }, label, h("div", { class: "range" }, h("span", { class: "quiet" }, "opacity"), slider)), update };
}

/**
 * A row for each channel of a composite, and for each overlay.
 * @param {Link} link
 */
export function createLayers(link) {
  const element = h("div", { class: "layers live" });
  /** @type {{element: HTMLElement, update: () => void}[]} */
  let rows = [];
  /** @type {(names: string[][]) => void} */
  const arrange = onChange(([channels, overlays]) => {
    rows = [...channels.map((name, n) => createChannelRow(link, n, name)), ...overlays.map((name, n) => createOverlayRow(link, n, name))];
    element.replaceChildren(...rows.map((row) => row.element));
  });
  function update() {
    const { controls, frame } = link;
    if (!controls) return;
    arrange([controls.composite ? (frame?.histograms.map(({ name }) => name) ?? []) : [], controls.overlays.map(([name]) => name)]);
    for (const row of rows) row.update();
  }
  return { element, update };
}
