import { planesOf } from "./paint.js";
/** @import {Link} from "./link.js" */
/** @import {Facet, Frame, Plane, Side} from "./types.js" */

const ZOOM = 2;
const DRAG_PIXELS = 4;
const WHEEL_NOTCH = 40;
const DEGREES_PER_PIXEL = 0.4;
const DEGREES_PER_KEY = 10;
/** @type {Record<string, [number, number]>} The side that each key moves along, and which way. */
const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [1, -1], ArrowRight: [1, 1] };

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/**
 * @param {Link} link
 * @param {number} direction 1 for in, and -1 for out.
 * @param {number[] | null} [at] The place that stays still. With none, the kernel chooses it.
 */
export function zoom(link, direction, at = null) {
  link.act(["zoom", ZOOM ** direction, at]);
}

/** @param {Plane} frame */
function sidesOf(frame) {
  return frame.sides.filter((side) => side !== null);
}

/**
 * The box that has these two cells as corners.
 * @param {Plane} frame
 * @param {number[]} one
 * @param {number[]} other
 */
function between(frame, one, other) {
  return Object.fromEntries(
    sidesOf(frame).map(({ axis }) => [axis, [Math.min(one[axis], other[axis]), Math.max(one[axis], other[axis]) + 1]]),
  );
}

/**
 * The pointer and the arrow keys turn a volume. The kernel is told when the pointer lets go.
 * @param {Link} link
 * @param {HTMLElement} surface
 */
export function listenForTurning(link, surface) {
  const isVolume = () => link.controls?.settings.view === "volume";
  /** @type {(turn: number[], right: number, down: number) => void} */
  const turnBy = ([azimuth, elevation], right, down) => {
    link.turn = [Math.round(azimuth + right) % 360, Math.round(clamp(elevation + down, -90, 90))];
    if (!link.isTurning || !link.frame?.volume) link.set({ turn: link.turn });
    link.redraw();
  };
  let grip = { x: 0, y: 0, turn: link.turn };
  surface.addEventListener("pointerdown", (event) => {
    if (event.button || !isVolume()) return;
    [grip, link.isTurning] = [{ x: event.clientX, y: event.clientY, turn: link.turn }, true];
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", ({ clientX, clientY }) => {
    if (link.isTurning) turnBy(grip.turn, (clientX - grip.x) * DEGREES_PER_PIXEL, (clientY - grip.y) * DEGREES_PER_PIXEL);
  });
  surface.addEventListener("lostpointercapture", () => {
    if (!link.isTurning) return;
    link.isTurning = false;
    turnBy(link.turn, 0, 0);
  });
  surface.addEventListener("keydown", (event) => {
    if (!isVolume() || !(event.key in ARROWS)) return;
    const [side, direction] = ARROWS[event.key];
    turnBy(link.turn, side * direction * DEGREES_PER_KEY, (1 - side) * direction * DEGREES_PER_KEY);
    event.preventDefault();
  });
}

/**
 * Mouse, touch and keys on the picture.
 * @param {Link} link
 * @param {HTMLElement} surface
 * @param {{selecting: boolean, sketch: Record<string, number[]> | null}} tool
 * @param {boolean} isSaved A saved page can only move its cursor.
 */
export function listenForPointing(link, surface, tool, isSaved) {
  /**
   * The pointer's place in the frame's pixels, down and across.
   * @param {Frame} frame
   * @param {MouseEvent} event
   */
  function pointOf(frame, event) {
    const box = surface.getBoundingClientRect();
    return [((event.clientY - box.top) / box.height) * frame.size[0], ((event.clientX - box.left) / box.width) * frame.size[1]];
  }

  /**
   * The cell nearest the pointer, and the cells that share its pixel.
   * @param {Frame} frame
   * @param {MouseEvent} event
   * @param {{plane: Plane, facet: Facet}} [within]
   */
  function placeOf(frame, event, within) {
    const [y, x] = pointOf(frame, event);
    const tiles = planesOf(frame).flatMap((plane) => plane.facets.map((facet) => ({ plane, facet })));
    const { plane, facet } = within ?? tiles.findLast(({ facet }) => facet.top <= y && facet.left <= x) ?? tiles[0];
    const index = link.index.map((at, axis) => facet.at[axis] ?? at);
    /** @type {Record<string, number[]>} */
    const spans = {};
    plane.sides.forEach((side, n) => {
      if (!side) return;
      const pixels = n ? x - facet.left : y - facet.top;
      const along = Math.floor((side.flipped ? plane.facet[n] - pixels : pixels) / side.cell);
      const offset = clamp(along, 0, side.stop - side.start - 1);
      const first = side.start + offset - (offset % side.factor);
      index[side.axis] = side.start + offset;
      spans[side.axis] = [first, Math.min(side.stop, first + side.factor)];
    });
    // The fourth corner of an ortho view is empty.
    const isBeside = y > facet.top + plane.facet[0] || x > facet.left + plane.facet[1];
    return { index, spans, plane, facet, isEmpty: isBeside && !within && tiles.length > frame.facets.length };
  }

  /**
   * @param {Side} side
   * @param {number} cells
   */
  function shifted(side, cells) {
    const size = link.controls?.axes[side.axis].size ?? side.stop;
    const shift = clamp(Math.round(side.flipped ? -cells : cells), -side.start, size - side.stop);
    return [side.axis, [side.start + shift, side.stop + shift]];
  }

  /** @param {ReturnType<typeof placeOf>} place */
  function point({ index, spans }) {
    if (isSaved) return link.move(index);
    link.act(["point", index, spans], "index");
    link.index = index; // A key that comes before the answer goes on from here.
  }

  /** @type {{frame: Frame, start: PointerEvent, anchor: ReturnType<typeof placeOf>, moved: boolean, does: string} | null} */
  let drag = null;
  surface.addEventListener("pointerdown", (start) => {
    const { frame, controls } = link;
    if (start.button || !frame || !controls || controls.settings.view === "volume") return;
    const anchor = placeOf(frame, start);
    if (anchor.isEmpty) return;
    const usual = controls.zoomed ? "pan" : controls.settings.view === "ortho" ? "point" : "select";
    drag = { frame, start, anchor, moved: false, does: tool.selecting || start.shiftKey ? "select" : usual };
    if (isSaved) drag.does = "point";
    if (drag.does === "point") point(anchor);
    surface.setPointerCapture(start.pointerId);
  });
  // Or Shift with a click would select the notebook's cells.
  surface.addEventListener("mousedown", (event) => {
    if (!event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    surface.focus();
  });
  surface.addEventListener("pointermove", (event) => {
    if (!drag) {
      if (isSaved || !link.frame || !link.isCurrent || link.controls?.settings.view === "volume") return;
      const { index, spans, isEmpty } = placeOf(link.frame, event);
      return link.hover(isEmpty ? null : { index, spans });
    }
    const { frame, start, anchor } = drag;
    drag.moved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > DRAG_PIXELS;
    if (!drag.moved) return;
    if (drag.does === "point") return point(placeOf(frame, event, anchor));
    if (drag.does === "select") {
      tool.sketch = between(anchor.plane, anchor.index, placeOf(frame, event, anchor).index);
      return link.redraw();
    }
    const [from, to] = [pointOf(frame, start), pointOf(frame, event)];
    const spans = anchor.plane.sides.flatMap((side, n) => (side ? [shifted(side, (from[n] - to[n]) / side.cell)] : []));
    link.act(["pan", (link.panned = Object.fromEntries(spans))], "viewport");
    link.redraw();
  });
  surface.addEventListener("pointerup", () => {
    if (tool.sketch) link.set({ region: tool.sketch });
    else if (drag && !drag.moved && drag.does !== "point") point(drag.anchor);
  });
  surface.addEventListener("lostpointercapture", () => (drag = tool.sketch = null));
  surface.addEventListener("pointerleave", () => link.hover(null));
  surface.addEventListener("dblclick", (event) => {
    if (link.frame) zoom(link, event.shiftKey ? -1 : 1, placeOf(link.frame, event).index);
  });

  // A pinch arrives as the wheel with Ctrl. The wheel alone is left to scroll the page.
  let turned = 0;
  surface.addEventListener(
    "wheel",
    (event) => {
      if (!(event.ctrlKey || event.metaKey) || !link.frame || isSaved) return;
      event.preventDefault();
      turned += event.deltaMode ? Math.sign(event.deltaY) * WHEEL_NOTCH : event.deltaY;
      if (Math.abs(turned) < WHEEL_NOTCH) return;
      zoom(link, -Math.sign(turned), placeOf(link.frame, event).index);
      turned = 0;
    },
    { passive: false },
  );

  /** The corner of a selection by keys, for as long as only they move the cursor. @type {{at: number[], last: string} | null} */
  let corner = null;
  surface.addEventListener("keydown", (event) => {
    const { frame, controls } = link;
    if (!frame || !controls) return;
    /** @type {(axis: number, step: number) => void} */
    const step = (axis, by) => link.move({ [axis]: clamp(link.index[axis] + by, 0, controls.axes[axis].size - 1) });
    const slider = controls.axes.findIndex(({ size, role }, n) => controls.paging[n] && size > 1 && role !== "rows" && role !== "cols");
    const hasCommand = event.ctrlKey || event.metaKey;
    if (event.key in ARROWS) {
      const [n, direction] = ARROWS[event.key];
      const side = frame.sides[n];
      const at = corner?.last === link.index.join() ? corner.at : link.index;
      const cells = side && (hasCommand || event.altKey) ? Math.ceil((side.stop - side.start) / 8) : 1;
      if (side) step(side.axis, (side.flipped ? -direction : direction) * cells);
      corner = event.shiftKey && side ? { at, last: link.index.join() } : null;
      if (corner) link.set({ region: between(frame, at, link.index) });
    } else if (hasCommand) return;
    else if (event.key === "+" || event.key === "=") zoom(link, 1);
    else if (event.key === "-") zoom(link, -1);
    else if (event.key === "0") link.set({ viewport: {} });
    else if (event.key === "Escape" && link.status.selected) (corner = null), link.set({ region: {} });
    else if (event.key.startsWith("Page") && slider >= 0) step(slider, event.key === "PageUp" ? -1 : 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}
