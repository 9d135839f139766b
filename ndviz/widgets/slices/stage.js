import { h } from "../dom.js";
import { paint, planesOf } from "./paint.js";
import { paintVolume } from "./volume.js";
/** @import {Caster} from "./volume.js" */
/** @import {Link} from "./link.js" */
/** @import {Axis, Facet, Frame, Plane, Raster} from "./types.js" */

/**
 * An axis's name in its accent colour.
 * @param {Axis} axis
 */
export function chip(axis) {
  return h("span", { class: "axis", style: `--accent:${axis.accent}` }, axis.name);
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
 * @param {Plane} [plane]
 */
export function outline(frame, facet, spans, name, plane = frame) {
  const [[top, height], [left, width]] = plane.sides.map((side, n) => {
    const [start, stop] = (side && spans[side.axis]) ?? [-Infinity, Infinity];
    const [from, to] = side
      ? [Math.max(start, side.start), Math.min(stop, side.stop)].map((at) => (at - side.start) * side.cell)
      : [0, plane.facet[n]];
    const first = side?.flipped ? plane.facet[n] - to : from;
    return [(100 * ((n ? facet.left : facet.top) + first)) / frame.size[n], (100 * (to - from)) / frame.size[n]];
  });
  const style = `top:${top}%;left:${left}%;height:${height}%;width:${width}%`;
  const form = frame.line ? "line" : ((width / 100) * frame.size[1]) / frame.density < 8 ? "small" : "";
  return height > 0 && width > 0 ? [h("div", { class: `${name} ${form}`, style })] : [];
}

/** A canvas between its ticks, under a layer for outlines. */
export function createPlot() {
  const canvas = h("canvas", { role: "img" });
  const edges = [h("div", { class: "ticks down" }), h("div", { class: "ticks across" })];
  const [outlines, letters, bar] = ["outlines", "letters", "scale-bar"].map((name) => h("div", { class: name }));
  const surface = h("div", { class: "surface" }, canvas, outlines, letters);
  const element = h("div", { class: "stage" }, ...edges, surface, bar);
  let repaint = () => {};
  // The stylesheet gives the text colour a transition, so that a change of theme is heard.
  canvas.addEventListener("transitionend", () => repaint());

  /** @type {(value: Pick<Raster, "ticks" | "size" | "margin" | "bar">) => void} */
  const showTicks = onChange(({ ticks, size, margin, bar: scale }) => {
    const lines = ticks[1].map(([, text, level]) => level || text.split("\n").length);
    edges[0].style.width = `${margin}px`;
    edges[1].style.height = `${4 + 12 * Math.max(0, ...lines)}px`;
    element.style.paddingRight = ticks[1].some(([, , level]) => level) ? "48px" : "";
    edges.forEach((edge, side) => {
      const labels = ticks[side].map(([offset, text, level]) => {
        const place = `${side ? "left" : "top"}:${(100 * offset) / size[side]}%`;
        return h("span", level ? { class: "step", style: `${place};height:${12 * level + 3}px` } : { style: place }, text);
      });
      edge.replaceChildren(...labels);
    });
    bar.replaceChildren(...(scale ? [h("span", { style: `width:${(100 * scale[0]) / size[1]}%` }), scale[1]] : []));
  });
  /** @type {(value: [Raster["marks"], number[]]) => void} */
  const showMarks = onChange(([marks, size]) => {
    const place = (/** @type {number} */ y, /** @type {number} */ x) => `top:${(100 * y) / size[0]}%;left:${(100 * x) / size[1]}%`;
    letters.replaceChildren(...marks.map(([y, x, text]) => h("span", { style: place(y, x) }, text)));
  });

  /** @type {(raster: Raster, painter?: () => Raster["marks"] | null) => void} A `painter` may give up. */
  const show = (raster, painter) => {
    repaint = () => showMarks([painter?.() ?? (paint(canvas, raster), raster.marks), raster.size]);
    repaint();
    canvas.setAttribute("aria-label", raster.code);
    showTicks({ ticks: raster.ticks, size: raster.size, margin: raster.margin, bar: raster.bar });
  };
  return { element, canvas, surface, outlines, show };
}

/**
 * What to cover the picture with, or "" if it is the current view or is about to be replaced.
 * @param {Link} link
 */
function whyCovered({ isCurrent, isWaiting, awaitsChange, overdue, isFollowing, status }) {
  if (overdue && !isFollowing && (awaitsChange || !isCurrent)) return "Waiting for the kernel";
  if (isCurrent) return "";
  const reading = status.jobs.find((job) => job.name === "picture");
  if (status.error || reading?.error) return "Could not be read";
  if (!reading) return isWaiting ? "" : "Reading";
  return reading.status === "running" ? `Reading: ${Math.floor(100 * reading.share)}%` : "Not read yet";
}

/**
 * The picture, with its cursor and selection.
 * @param {Link} link
 * @param {Caster} caster
 */
export function createStage(link, caster) {
  const { element, canvas, surface, outlines, show } = createPlot();
  const veil = h("div", { class: "veil" });
  surface.append(veil);
  /** @type {unknown[]} */
  let shown = [];

  /**
   * Whether a facet passes through a region, which may span axes off the plane too.
   * @param {Plane} plane
   * @param {Facet} facet
   * @param {Record<string, number[]>} region
   */
  function cuts(plane, facet, region) {
    return Object.entries(region).every(([axis, [start, stop]]) => {
      const at = facet.at[axis] ?? link.index[+axis];
      return !link.controls?.paging[+axis] || plane.sides.some((side) => side?.axis === +axis) || (start <= at && at < stop);
    });
  }

  /**
   * A line for each of the other two planes, in the colour of the axis that it lies along.
   * @param {Frame} frame
   * @param {Plane} plane
   * @param {Record<string, number[]>} cursor
   */
  function crosshairs(frame, plane, cursor) {
    return plane.sides.flatMap((side, n) => {
      const lines = side ? outline(frame, plane.facets[0], { [side.axis]: cursor[side.axis] }, n ? "hair upright" : "hair", plane) : [];
      lines[0]?.style.setProperty("--accent", link.controls?.axes[side?.axis ?? 0].accent ?? "");
      return lines;
    });
  }

  /** @param {Record<string, number[]> | null} sketch A selection that is still being made. */
  function update(sketch) {
    const { controls, status, turn, isTurning } = link;
    const frame = link.draft ?? link.frame;
    element.hidden = !frame;
    if (!frame || !controls) return;
    const { volume } = frame;
    const now = volume ? [frame, ...turn, isTurning] : [frame];
    if (now.some((part, n) => part !== shown[n])) {
      const how = { turn, isTranslucent: controls.settings.translucent, isCoarse: isTurning };
      show(frame, volume && (() => paintVolume(canvas, caster, { ...frame, volume }, how)));
    }
    shown = now;
    // A plane follows a drag at once, and the kernel fills in its edges.
    const isOnePlane = frame.facets.length === 1 && planesOf(frame).length === 1;
    const shifts = frame.sides.map((side, n) => {
      const [start] = (isOnePlane && side && link.panned[side.axis]) || [side?.start];
      return side ? `${((side.flipped ? -100 : 100) * (side.start - (start ?? 0)) * side.cell) / frame.size[n]}%` : "0%";
    });
    const isShifted = shifts.some((shift) => shift !== "0%");
    canvas.style.translate = outlines.style.translate = isShifted ? `${shifts[1]} ${shifts[0]}` : "";
    element.classList.toggle("shifted", isShifted);
    // Without WebGL the frame is blank, until the kernel has heard of that and drawn it.
    veil.textContent = volume && !caster.isUsable && frame.shape[0] === 1 ? "Reading" : whyCovered(link);

    const cursor = Object.fromEntries(link.index.map((at, axis) => [axis, [at, at + 1]]));
    const own = frame.facets.filter(({ at }) => Object.entries(at).every(([axis, n]) => link.index[+axis] === n));
    const [region, planes] = [sketch ?? status.selected?.spans, controls.settings.view === "volume" ? [] : planesOf(frame)];
    outlines.replaceChildren(
      ...planes.flatMap((plane) => [
        ...plane.facets.flatMap((facet) => (region && cuts(plane, facet, region) ? outline(frame, facet, region, "region", plane) : [])),
        ...(planes.length > 1 ? crosshairs(frame, plane, cursor) : own.flatMap((facet) => outline(frame, facet, cursor, "cursor"))),
      ]),
    );
  }

  return { element, surface, update };
}
