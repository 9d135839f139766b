import { h } from "../dom.js";
import { paint } from "./paint.js";
/** @import {Link} from "./link.js" */
/** @import {Axis, Facet, Frame} from "./types.js" */

/**
 * An axis's name in its accent colour.
 * @param {Axis} axis
 */
export function chip(axis, suffix = "") {
  return h("span", { class: "axis", style: `--accent:${axis.accent}` }, axis.name + suffix);
}

/**
 * Calls `update` only when what it is given differs from last time.
 * @template T
 * @param {(value: T) => void} update
 * @returns {(value: T) => void}
 */
export function onChange(update) {
  /** @type {string | undefined} */
  let last;
  return (value) => {
    const now = JSON.stringify(value);
    if (now !== last) update(value);
    last = now;
  };
}

/**
 * An outline round some cells of a facet, or nothing if they are out of view.
 * @param {Frame} frame
 * @param {Facet} facet
 * @param {Record<string, number[]>} spans
 * @param {string} name
 */
function outline(frame, facet, spans, name) {
  const [[top, height], [left, width]] = frame.sides.map((side, n) => {
    const [start, stop] = (side && spans[side.axis]) ?? [-Infinity, Infinity];
    const [from, to] = side
      ? [Math.max(start, side.start), Math.min(stop, side.stop)].map((at) => (at - side.start) * side.cell)
      : [0, frame.facet[n]];
    return [(100 * ((n ? facet.left : facet.top) + from)) / frame.size[n], (100 * (to - from)) / frame.size[n]];
  });
  const style = `top:${top}%;left:${left}%;height:${height}%;width:${width}%`;
  const form = frame.line ? "line" : ((width / 100) * frame.size[1]) / frame.density < 8 ? "small" : "";
  return height > 0 && width > 0 ? [h("div", { class: `${name} ${form}`, style })] : [];
}

/**
 * @param {Frame} frame
 * @returns {[string, string][][]} For the left and the top edge: each label's place, and its text.
 */
function ticksOf(frame) {
  return frame.sides.map((side, n) => {
    if (!side) {
      const foot = frame.texts ? (1600 * frame.density) / frame.size[0] : 0;
      const places = [(100 - foot) * (15 / 16), (100 - foot) / 16];
      return frame.line && !n && frame.facets.length === 1 ? frame.line.ends.map((end, i) => [`top:${places[i]}%`, end]) : [];
    }
    return side.ticks.map(([at, text]) => {
      const place = (100 * (at - side.start + 0.5) * side.cell) / frame.size[n];
      // An index with its last digits cut off would read as another.
      const size = !n && /^\d{8,}$/.test(text) ? `;font-size:${78 / text.length}px` : "";
      return [`${n ? "left" : "top"}:${place}%${size}`, text];
    });
  });
}

/**
 * What to cover the picture with, if it is not that of the cursor and the wait is not brief.
 * @param {Link} link
 */
function whyStale({ overdue, status }) {
  if (overdue) return "Waiting for the kernel";
  const reading = status.jobs.find((job) => job.name === "picture");
  if (status.error || reading?.error) return "Could not be read";
  if (!reading) return "";
  return reading.status === "running" ? `Reading: ${Math.floor(100 * reading.share)}%` : "Not read yet";
}

/**
 * The canvas, with its heading, ticks, cursor and selection.
 * @param {Link} link
 */
export function createStage(link) {
  const canvas = h("canvas", { role: "img" });
  const [code, plane] = [h("code", { class: "slice" }), h("span")];
  const edges = [h("div", { class: "ticks down" }), h("div", { class: "ticks across" })];
  const [outlines, veil] = [h("div", { class: "outlines" }), h("div", { class: "veil" })];
  const surface = h("div", { class: "surface" }, canvas, outlines, veil);
  const element = h("div", { class: "stage" }, h("div", { class: "heading" }, code, plane), ...edges, surface);
  /** @type {Frame | null} */
  let painted = null;
  // The stylesheet gives the text colour a transition, so that a change of theme is heard.
  canvas.addEventListener("transitionend", () => painted && paint(canvas, painted));

  /** @type {(ticks: [string, string][][]) => void} */
  const showTicks = onChange((ticks) =>
    edges.forEach((edge, n) => edge.replaceChildren(...ticks[n].map(([style, text]) => h("span", { style, title: text }, text)))),
  );

  /**
   * Whether a facet passes through a region, which may span axes off the plane too.
   * @param {Facet} facet
   * @param {Record<string, number[]>} region
   */
  function cuts(facet, region) {
    return Object.entries(region).every(([axis, [start, stop]]) => {
      const at = facet.at[axis] ?? link.index[+axis];
      return !link.controls?.paging[+axis] || (start <= at && at < stop);
    });
  }

  /** @param {Record<string, number[]> | null} sketch A selection that is still being made. */
  function update(sketch) {
    const { frame, controls, status } = link;
    element.hidden = !frame;
    if (!frame || !controls) return;
    if (frame !== painted) {
      paint(canvas, (painted = frame));
      code.textContent = frame.code;
      canvas.setAttribute("aria-label", frame.code);
      plane.replaceChildren(...frame.sides.flatMap((side, n) => (side ? [chip(controls.axes[side.axis], n ? " →" : " ↓"), " "] : [])));
      showTicks(ticksOf(frame));
    }
    veil.textContent = link.isCurrent ? "" : whyStale(link);

    const cursor = Object.fromEntries(link.index.map((at, axis) => [axis, [at, at + 1]]));
    const own = frame.facets.filter(({ at }) => Object.entries(at).every(([axis, n]) => link.index[+axis] === n));
    const region = sketch ?? status.selected?.spans;
    outlines.replaceChildren(
      ...frame.facets.flatMap((facet) => (region && cuts(facet, region) ? outline(frame, facet, region, "region") : [])),
      ...own.flatMap((facet) => outline(frame, facet, cursor, "cursor")),
    );
  }

  return { element, surface, canvas, update };
}
