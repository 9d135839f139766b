// This module handles the mouse and touch on the picture.
import { clamp } from "./elements.js";
import { pixelSpans, planesOf } from "./paint.js";
/** @import {Link} from "./link.js" */
/** @import {Controls, Facet, Frame, Place, Plane, Selecting} from "./types.js" */

const ZOOM_FACTOR = 2;
const MIN_DRAG_PIXELS = 4;
const WHEEL_NOTCH = 40;
const DEGREES_PER_PIXEL = 0.4;

/**
 * @typedef {Place & {plane: Plane, facet: Facet, isEmpty: boolean}} Hit
 *
 * A drag does one of three things: it "points" with the cursor, "selects" a region, or "pans".
 * @typedef {object} Drag
 * @property {"points" | "selects" | "pans"} action
 * @property {Frame} frame This was in sight when the drag began.
 * @property {PointerEvent} start
 * @property {Hit} anchor
 * @property {boolean} hasMoved Until the pointer has moved, the drag may still be a click.
 */

/**
 * @param {Link} link
 * @param {number} direction This is 1 to zoom in, and -1 to zoom out.
 * @param {number[] | null} [at] This element stays in place. Without it, the kernel chooses one.
 */
export function zoom(link, direction, at = null) {
  link.act(["zoom", ZOOM_FACTOR ** direction, at]);
}

/**
 * Returns the start and the stop along each side of the box that has these two corners.
 * @param {Plane} plane
 * @param {number[]} one
 * @param {number[]} other
 */
export function spansBetween(plane, one, other) {
  /** @type {Record<string, number[]>} */
  const spans = {};
  for (const { axis } of plane.sides.filter((side) => side !== null)) {
    spans[axis] = [Math.min(one[axis], other[axis]), Math.max(one[axis], other[axis]) + 1];
  }
  return spans;
}

/**
 * Turns a volume by some degrees. If the page can draw it, the kernel is told only at the end.
 * @type {(link: Link, from: number[], right: number, down: number) => void}
 */
export function turnVolume(link, [azimuth, elevation], right, down) {
  const { preview } = link;
  preview.turn = [Math.round(azimuth + right) % 360, Math.round(clamp(elevation + down, -90, 90))];
  if (!preview.isTurning || !link.frame?.volume) link.set({ turn: preview.turn });
  link.redraw();
}

/** @type {(link: Link, surface: HTMLElement) => void} */
export function listenForTurning(link, surface) {
  const { preview } = link;
  let grip = { x: 0, y: 0, turn: preview.turn };
  surface.addEventListener("pointerdown", (event) => {
    if (event.button || !link.controls?.kind.can_turn) return;
    grip = { x: event.clientX, y: event.clientY, turn: preview.turn };
    preview.isTurning = true;
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", ({ clientX, clientY }) => {
    if (!preview.isTurning) return;
    turnVolume(link, grip.turn, (clientX - grip.x) * DEGREES_PER_PIXEL, (clientY - grip.y) * DEGREES_PER_PIXEL);
  });
  surface.addEventListener("lostpointercapture", () => {
    if (!preview.isTurning) return;
    preview.isTurning = false;
    turnVolume(link, preview.turn, 0, 0);
  });
}

/**
 * Returns the pointer's place in the frame's pixels, down and across.
 * @type {(surface: HTMLElement, frame: Frame, event: MouseEvent) => number[]}
 */
function pixelOf(surface, frame, { clientX, clientY }) {
  const { top, left, height, width } = surface.getBoundingClientRect();
  return [((clientY - top) / height) * frame.size[0], ((clientX - left) / width) * frame.size[1]];
}

/**
 * Returns the element that is nearest to a pixel, and the elements that share the pixel.
 * @param {number[]} cursor
 * @param {Frame} frame
 * @param {number[]} pixel
 * @param {Hit} [anchor] A drag stays in the facet where it began.
 * @returns {Hit}
 */
function hitAt(cursor, frame, [y, x], anchor) {
  const tiles = planesOf(frame).flatMap((plane) => plane.facets.map((facet) => ({ plane, facet })));
  const { plane, facet } = anchor ?? tiles.findLast(({ facet }) => facet.top <= y && facet.left <= x) ?? tiles[0];
  const inFacet = [y - facet.top, x - facet.left];
  const index = cursor.map((at, axis) => facet.at[axis] ?? at);
  /** @type {Record<string, number[]>} */
  const spans = {};
  plane.sides.forEach((side, n) => {
    if (!side) return;
    const fromStart = side.flipped ? plane.facet[n] - inFacet[n] : inFacet[n];
    const placed = pixelSpans(plane, n);
    if (placed) {
      const pixel = clamp(Math.floor(fromStart), 0, plane.facet[n] - 1);
      spans[side.axis] = [placed[2 * pixel], placed[2 * pixel + 1]];
      index[side.axis] = placed[2 * pixel];
      return;
    }
    const offset = clamp(Math.floor(fromStart / side.element_size), 0, side.stop - side.start - 1);
    const first = side.start + offset - (offset % side.factor);
    index[side.axis] = side.start + offset;
    spans[side.axis] = [first, Math.min(side.stop, first + side.factor)];
  });
  // A picture of three planes has an empty fourth corner.
  const isOutside = inFacet.some((pixels, n) => pixels > plane.facet[n]);
  return { index, spans, plane, facet, isEmpty: isOutside && !anchor && planesOf(frame).length > 1 };
}

/**
 * @param {Link} link
 * @param {HTMLElement} surface
 * @param {Selecting} selecting
 * @param {boolean} isSaved A saved page can only move its cursor.
 */
export function listenForPointing(link, surface, selecting, isSaved) {
  /** @type {Drag | null} */
  let drag = null;

  /** @type {(frame: Frame, event: MouseEvent, anchor?: Hit) => Hit} */
  const hitOf = (frame, event, anchor) => hitAt(link.index, frame, pixelOf(surface, frame, event), anchor);

  /** @type {(controls: Controls, event: MouseEvent) => Drag["action"]} */
  function actionOf(controls, event) {
    if (isSaved) return "points";
    if (selecting.isToolOn || event.shiftKey) return "selects";
    if (controls.zoomed) return "pans";
    return controls.kind.crosses_at_cursor ? "points" : "selects";
  }

  /** @param {Hit} hit */
  function placeCursor({ index, spans }) {
    if (isSaved) return link.move(index);
    link.act(["point", index, spans], "index");
    // A key that is pressed before the answer comes goes on from here.
    link.index = index;
  }

  /** @type {(drag: Drag, event: MouseEvent) => void} */
  function pan({ frame, start, anchor }, event) {
    const from = pixelOf(surface, frame, start);
    const to = pixelOf(surface, frame, event);
    /** @type {Record<string, number[]>} */
    const viewport = {};
    anchor.plane.sides.forEach((side, n) => {
      if (!side) return;
      const size = link.controls?.axes[side.axis].size ?? side.stop;
      let steps = (from[n] - to[n]) / side.element_size;
      if (side.flipped) steps = -steps;
      const shift = clamp(Math.round(steps), -side.start, size - side.stop);
      viewport[side.axis] = [side.start + shift, side.stop + shift];
    });
    link.preview.viewport = viewport;
    link.act(["pan", viewport], "viewport");
  }

  /** @param {MouseEvent} event */
  function hover(event) {
    if (isSaved || !link.frame || !link.isCurrent || !link.controls?.kind.shows_elements) return;
    const { index, spans, isEmpty } = hitOf(link.frame, event);
    link.hover(isEmpty ? null : { index, spans });
  }

  surface.addEventListener("pointerdown", (start) => {
    const { frame, controls } = link;
    if (start.button || !frame || !controls?.kind.shows_elements) return;
    const anchor = hitOf(frame, start);
    if (anchor.isEmpty) return;
    drag = { action: actionOf(controls, start), frame, start, anchor, hasMoved: false };
    if (drag.action === "points") placeCursor(anchor);
    surface.setPointerCapture(start.pointerId);
  });
  // Without this, a click with Shift would select the notebook's cells.
  surface.addEventListener("mousedown", (event) => {
    if (!event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    surface.focus();
  });
  surface.addEventListener("pointermove", (event) => {
    if (!drag) return hover(event);
    const { action, frame, start, anchor } = drag;
    drag.hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > MIN_DRAG_PIXELS;
    if (!drag.hasMoved) return;
    const hit = hitOf(frame, event, anchor);
    if (action === "points") return placeCursor(hit);
    if (action === "pans") pan(drag, event);
    else selecting.sketch = spansBetween(anchor.plane, anchor.index, hit.index);
    link.redraw();
  });
  surface.addEventListener("pointerup", () => {
    if (selecting.sketch) link.set({ region: selecting.sketch });
    else if (drag && !drag.hasMoved && drag.action !== "points") placeCursor(drag.anchor);
  });
  surface.addEventListener("lostpointercapture", () => {
    drag = null;
    selecting.sketch = null;
  });
  surface.addEventListener("pointerleave", () => link.hover(null));
}

/** @type {(link: Link, surface: HTMLElement) => void} */
export function listenForZooming(link, surface) {
  /** @type {(event: MouseEvent, direction: number) => void} */
  function zoomAtPointer(event, direction) {
    const { frame } = link;
    if (frame) zoom(link, direction, hitAt(link.index, frame, pixelOf(surface, frame, event)).index);
  }
  surface.addEventListener("dblclick", (event) => zoomAtPointer(event, event.shiftKey ? -1 : 1));

  let scrolled = 0;
  /** @param {WheelEvent} event */
  function onWheel(event) {
    // A pinch arrives as the wheel with Ctrl. The wheel alone is left to scroll the page.
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const isInPixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL;
    scrolled += isInPixels ? event.deltaY : Math.sign(event.deltaY) * WHEEL_NOTCH;
    if (Math.abs(scrolled) < WHEEL_NOTCH) return;
    zoomAtPointer(event, -Math.sign(scrolled));
    scrolled = 0;
  }
  surface.addEventListener("wheel", onWheel, { passive: false });
}
