import { copyButton, h } from "../dom.js";
import { paint } from "./paint.js";
/** @import {Link} from "./link.js" */
/** @import {Axis, Facet, Raster} from "./types.js" */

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
 * @param {Raster} frame
 * @param {Facet} facet
 * @param {Record<string, number[]>} spans
 * @param {string} name
 */
export function outline(frame, facet, spans, name) {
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

/** A canvas between its ticks, under a layer for outlines. */
export function createPlot() {
  const canvas = h("canvas", { role: "img" });
  const edges = [h("div", { class: "ticks down" }), h("div", { class: "ticks across" })];
  const outlines = h("div", { class: "outlines" });
  const surface = h("div", { class: "surface" }, canvas, outlines);
  const element = h("div", { class: "stage" }, ...edges, surface);
  /** @type {Raster | null} */
  let painted = null;
  // The stylesheet gives the text colour a transition, so that a change of theme is heard.
  canvas.addEventListener("transitionend", () => painted && paint(canvas, painted));

  /** @type {(value: Pick<Raster, "ticks" | "size" | "margin">) => void} */
  const showTicks = onChange(({ ticks, size, margin }) => {
    edges[0].style.width = `${margin}px`;
    edges[1].style.height = `${4 + 12 * Math.max(1, ...ticks[1].map(([, , level]) => level))}px`;
    element.style.paddingRight = ticks[1].some(([, , level]) => level) ? "48px" : "";
    edges.forEach((edge, side) => {
      const labels = ticks[side].map(([offset, text, level]) => {
        const place = `${side ? "left" : "top"}:${(100 * offset) / size[side]}%`;
        return h("span", level ? { class: "step", style: `${place};height:${12 * level + 3}px` } : { style: place }, text);
      });
      edge.replaceChildren(...labels);
    });
  });

  /** @type {(raster: Raster) => boolean} Says whether that was news. */
  const show = (raster) => {
    if (raster === painted) return false;
    paint(canvas, (painted = raster));
    canvas.setAttribute("aria-label", raster.code);
    showTicks({ ticks: raster.ticks, size: raster.size, margin: raster.margin });
    return true;
  };
  return { element, surface, outlines, show };
}

/**
 * What to cover the picture with, or "" if it is the current view or is about to be replaced.
 * @param {Link} link
 */
function whyCovered({ isCurrent, isWaiting, awaitsChange, overdue, status }) {
  if (overdue && (awaitsChange || !isCurrent)) return "Waiting for the kernel";
  if (isCurrent) return "";
  const reading = status.jobs.find((job) => job.name === "picture");
  if (status.error || reading?.error) return "Could not be read";
  if (!reading) return isWaiting ? "" : "Reading";
  return reading.status === "running" ? `Reading: ${Math.floor(100 * reading.share)}%` : "Not read yet";
}

/**
 * The picture, with its heading, cursor and selection.
 * @param {Link} link
 */
export function createStage(link) {
  const { element, surface, outlines, show } = createPlot();
  const [code, plane, veil] = [h("code", { class: "slice" }), h("span"), h("div", { class: "veil" })];
  const copy = copyButton(() => link.status.call ?? "", "Copy as nv.show");
  copy.className = "live call";
  element.prepend(h("div", { class: "heading" }, code, plane, copy));
  surface.append(veil);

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
    if (show(frame)) {
      code.textContent = frame.code;
      plane.replaceChildren(...frame.sides.flatMap((side, n) => (side ? [chip(controls.axes[side.axis], n ? " →" : " ↓"), " "] : [])));
    }
    copy.title = status.call ?? "";
    veil.textContent = whyCovered(link);

    const cursor = Object.fromEntries(link.index.map((at, axis) => [axis, [at, at + 1]]));
    const own = frame.facets.filter(({ at }) => Object.entries(at).every(([axis, n]) => link.index[+axis] === n));
    const region = sketch ?? status.selected?.spans;
    outlines.replaceChildren(
      ...frame.facets.flatMap((facet) => (region && cuts(facet, region) ? outline(frame, facet, region, "region") : [])),
      ...own.flatMap((facet) => outline(frame, facet, cursor, "cursor")),
    );
  }

  return { element, surface, update };
}
