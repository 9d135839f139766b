// The stage is the picture with its ticks, its cursor and its selection.
import { h } from "../dom.js";
import { onChange } from "./elements.js";
import { paint, pixelSpans, planesOf } from "./paint.js";
import { paintVolume } from "./volume.js";
/** @import {RayCaster} from "./volume.js" */
/** @import {Link} from "./link.js" */
/** @import {Controls, Facet, Frame, Plane, Raster, Selecting, Spans} from "./types.js" */

const TICK_LINE_HEIGHT = 12;
// An outline that is narrower than this many CSS pixels is drawn around its element, not on it.
const MIN_OUTLINE_WIDTH = 8;

/** @type {(pixels: number, whole: number) => string} */
const percent = (pixels, whole) => `${(100 * pixels) / whole}%`;

/**
 * Returns where some elements start along one side of a facet, and their length, in pixels.
 * @type {(plane: Plane, n: number, spans: Spans) => number[]}
 */
function extentOf(plane, n, spans) {
  const side = plane.sides[n];
  if (!side) return [0, plane.facet[n]];
  const [start, stop] = spans[side.axis] ?? [side.start, side.stop];
  let from = (Math.max(start, side.start) - side.start) * side.element_size;
  let to = (Math.min(stop, side.stop) - side.start) * side.element_size;
  const placed = pixelSpans(plane, n);
  if (placed) {
    from = placed.filter((end, at) => at % 2 === 1 && end <= start).length;
    to = placed.filter((begin, at) => at % 2 === 0 && begin < stop).length;
  }
  return [side.flipped ? plane.facet[n] - to : from, to - from];
}

/**
 * Returns a list with an outline around some elements, or an empty list if they are out of view.
 * @param {Raster} raster
 * @param {Facet} facet
 * @param {Spans} spans
 * @param {string} className
 * @param {Plane} [plane]
 */
export function outline(raster, facet, spans, className, plane = raster) {
  const [top, height] = extentOf(plane, 0, spans);
  const [left, width] = extentOf(plane, 1, spans);
  if (height <= 0 || width <= 0) return [];
  const element = h("div", { class: className });
  if (raster.is_plot) element.classList.add("line");
  else if (width / raster.density < MIN_OUTLINE_WIDTH) element.classList.add("small");
  const [fullHeight, fullWidth] = raster.size;
  Object.assign(element.style, {
    top: percent(facet.top + top, fullHeight),
    left: percent(facet.left + left, fullWidth),
    height: percent(height, fullHeight),
    width: percent(width, fullWidth),
  });
  return [element];
}

/** @type {(tick: [number, string, number], edge: string, length: number) => HTMLElement} */
function tickLabel([offset, text, level], edge, length) {
  const style = `${edge}:${percent(offset, length)}`;
  if (!level) return h("span", { style }, text);
  return h("span", { class: "step", style: `${style};height:${TICK_LINE_HEIGHT * level + 3}px` }, text);
}

/** Returns a canvas between its ticks, under a layer for outlines. */
export function createPlot() {
  const canvas = h("canvas", { role: "img" });
  const leftEdge = h("div", { class: "ticks down" });
  const topEdge = h("div", { class: "ticks across" });
  const outlines = h("div", { class: "outlines" });
  const letters = h("div", { class: "letters" });
  const scaleBar = h("div", { class: "scale-bar" });
  const surface = h("div", { class: "surface" }, canvas, outlines, letters);
  const element = h("div", { class: "stage" }, leftEdge, topEdge, surface, scaleBar);
  let repaint = () => {};
  // The stylesheet gives the text colour a transition, so that a change of theme makes an event.
  canvas.addEventListener("transitionend", () => repaint());

  /** @type {(value: Pick<Raster, "ticks" | "size" | "margin" | "scale_bar">) => void} */
  const showTicks = onChange(({ ticks: [leftTicks, topTicks], size: [height, width], margin, scale_bar }) => {
    const lineCounts = topTicks.map(([, text, level]) => level || text.split("\n").length);
    const hasStairs = topTicks.some(([, , level]) => level);
    leftEdge.style.width = `${margin}px`;
    topEdge.style.height = `${4 + TICK_LINE_HEIGHT * Math.max(0, ...lineCounts)}px`;
    element.style.paddingRight = hasStairs ? "48px" : "";
    leftEdge.replaceChildren(...leftTicks.map((tick) => tickLabel(tick, "top", height)));
    topEdge.replaceChildren(...topTicks.map((tick) => tickLabel(tick, "left", width)));
    scaleBar.replaceChildren();
    if (scale_bar) scaleBar.append(h("span", { style: `width:${percent(scale_bar[0], width)}` }), scale_bar[1]);
  });
  /** @type {(value: [Raster["marks"], number[]]) => void} */
  const showMarks = onChange(([marks, [height, width]]) => {
    const spans = marks.map(([y, x, text]) => h("span", { style: `top:${percent(y, height)};left:${percent(x, width)}` }, text));
    letters.replaceChildren(...spans);
  });

  /**
   * @param {Raster} raster
   * @param {() => Raster["marks"] | null} [painter] It paints in place of the raster, or returns null.
   */
  function show(raster, painter) {
    const { ticks, size, margin, scale_bar } = raster;
    repaint = () => {
      const marks = painter?.();
      if (!marks) paint(canvas, raster);
      showMarks([marks ?? raster.marks, size]);
    };
    repaint();
    canvas.setAttribute("aria-label", raster.code);
    showTicks({ ticks, size, margin, scale_bar });
  }
  return { element, canvas, surface, outlines, show };
}

/**
 * Returns the text to cover the picture with, or "" if it is current or about to be replaced.
 * @param {Link} link
 */
function coverText({ kernel, isCurrent, isWaiting, awaitsNewPicture, status }) {
  if (kernel === "overdue" && (awaitsNewPicture || !isCurrent)) return "Waiting for the kernel";
  if (isCurrent) return "";
  const job = status.jobs.find(({ name }) => name === "picture");
  if (status.error || job?.error) return "Could not be read";
  if (!job) return isWaiting ? "" : "Reading";
  if (job.status === "running") return `Reading: ${Math.floor(100 * job.share)}%`;
  return "Not read yet";
}

/**
 * @param {Link} link
 * @param {RayCaster} caster
 * @param {Selecting} selecting
 */
export function createStage(link, caster, selecting) {
  const { element, canvas, surface, outlines, show } = createPlot();
  const veil = h("div", { class: "veil" });
  surface.append(veil);
  /** @type {unknown[]} */
  let painted = [];

  /** @type {(frame: Frame, controls: Controls) => void} */
  function paintIfChanged(frame, controls) {
    const { volume } = frame;
    const { turn, isTurning } = link.preview;
    const wanted = volume ? [frame, ...turn, isTurning] : [frame];
    if (wanted.every((part, n) => part === painted[n])) return;
    painted = wanted;
    const options = { turn, isTranslucent: controls.settings.translucent, isCoarse: isTurning };
    show(frame, volume && (() => paintVolume(canvas, caster, { ...frame, volume }, options)));
  }

  /**
   * Shifts a single plane along with a drag at once. The kernel fills in its edges later.
   * @param {Frame} frame
   */
  function followPan(frame) {
    const isSingle = frame.facets.length === 1 && planesOf(frame).length === 1;
    const [down, right] = frame.sides.map((side, n) => {
      const span = side && link.preview.viewport[side.axis];
      if (!isSingle || !span) return 0;
      const shift = (100 * (side.start - span[0]) * side.element_size) / frame.size[n];
      return side.flipped ? -shift : shift;
    });
    const isShifted = Boolean(down || right);
    canvas.style.translate = outlines.style.translate = isShifted ? `${right}% ${down}%` : "";
    element.classList.toggle("shifted", isShifted);
  }

  /**
   * Returns whether a facet passes through a region, which may also span axes off the plane.
   * @type {(plane: Plane, facet: Facet, region: Spans) => boolean}
   */
  function passesThrough(plane, facet, region) {
    return Object.entries(region).every(([key, [start, stop]]) => {
      const axis = Number(key);
      const isWhole = !link.controls?.paging[axis] || plane.sides.some((side) => side?.axis === axis);
      const at = facet.at[axis] ?? link.index[axis];
      return isWhole || (start <= at && at < stop);
    });
  }

  /**
   * Returns a line for each of the other two planes, in the colour of the axis that it lies on.
   * @type {(frame: Frame, plane: Plane, cursor: Spans, controls: Controls) => HTMLElement[]}
   */
  function crosshairs(frame, plane, cursor, controls) {
    return plane.sides.flatMap((side, n) => {
      if (!side) return [];
      const lines = outline(frame, plane.facets[0], { [side.axis]: cursor[side.axis] }, ["hair", "hair upright"][n], plane);
      lines[0]?.style.setProperty("--accent", controls.axes[side.axis].accent);
      return lines;
    });
  }

  /** @type {(frame: Frame, plane: Plane, controls: Controls) => HTMLElement[]} */
  function outlinesOn(frame, plane, controls) {
    const region = selecting.sketch ?? link.status.selected?.spans;
    const cursor = Object.fromEntries(link.index.map((at, axis) => [axis, [at, at + 1]]));
    const hasSeveralPlanes = planesOf(frame).length > 1;
    const found = [];
    for (const facet of plane.facets) {
      if (region && passesThrough(plane, facet, region)) found.push(...outline(frame, facet, region, "region", plane));
      const hasCursor = Object.entries(facet.at).every(([axis, at]) => link.index[Number(axis)] === at);
      if (hasCursor && !hasSeveralPlanes) found.push(...outline(frame, facet, cursor, "cursor"));
    }
    if (hasSeveralPlanes) found.push(...crosshairs(frame, plane, cursor, controls));
    return found;
  }

  function update() {
    const { controls } = link;
    const frame = link.preview.draft ?? link.frame;
    element.hidden = !frame;
    if (!frame || !controls) return;
    paintIfChanged(frame, controls);
    followPan(frame);
    // A frame for WebGL is blank. If that fails, the kernel has to hear of it and draw another.
    const isBlank = frame.volume && !caster.isUsable && frame.shape[0] === 1;
    veil.textContent = isBlank ? "Reading" : coverText(link);
    outlines.replaceChildren();
    if (controls.kind.shows_elements) outlines.append(...planesOf(frame).flatMap((plane) => outlinesOn(frame, plane, controls)));
  }

  return { element, surface, update };
}
