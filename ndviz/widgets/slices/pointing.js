/** @import {Link} from "./link.js" */
/** @import {Facet, Frame, Side} from "./types.js" */

const ZOOM = 2;
const DRAG_PIXELS = 4;
const WHEEL_NOTCH = 40;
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
 */
export function zoom(link, direction, at = link.index) {
  link.act(["zoom", ZOOM ** direction, at]);
}

/** @param {Frame} frame */
function sidesOf(frame) {
  return frame.sides.filter((side) => side !== null);
}

/**
 * The box that has these two cells as corners.
 * @param {Frame} frame
 * @param {number[]} one
 * @param {number[]} other
 */
function between(frame, one, other) {
  return Object.fromEntries(
    sidesOf(frame).map(({ axis }) => [axis, [Math.min(one[axis], other[axis]), Math.max(one[axis], other[axis]) + 1]]),
  );
}

/**
 * Mouse, touch and keys on the picture.
 * @param {Link} link
 * @param {HTMLElement} surface
 * @param {{selecting: boolean, sketch: Record<string, number[]> | null}} tool
 * @param {() => void} redraw
 */
export function listenForPointing(link, surface, tool, redraw) {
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
   * @param {Facet} [within]
   */
  function placeOf(frame, event, within) {
    const [y, x] = pointOf(frame, event);
    const facet = within ?? frame.facets.findLast(({ top, left }) => top <= y && left <= x) ?? frame.facets[0];
    const index = link.index.map((at, axis) => facet.at[axis] ?? at);
    /** @type {Record<string, number[]>} */
    const spans = {};
    frame.sides.forEach((side, n) => {
      if (!side) return;
      const along = Math.floor((n ? x - facet.left : y - facet.top) / side.cell);
      const offset = clamp(along, 0, side.stop - side.start - 1);
      const first = side.start + offset - (offset % side.factor);
      index[side.axis] = side.start + offset;
      spans[side.axis] = [first, Math.min(side.stop, first + side.factor)];
    });
    return { index, spans, facet };
  }

  /**
   * @param {Side} side
   * @param {number} cells
   */
  function shifted(side, cells) {
    const size = link.controls?.axes[side.axis].size ?? side.stop;
    const shift = clamp(Math.round(cells), -side.start, size - side.stop);
    return [side.axis, [side.start + shift, side.stop + shift]];
  }

  /** @type {{frame: Frame, start: PointerEvent, moved: boolean, selects: boolean} | null} */
  let drag = null;
  surface.addEventListener("pointerdown", (start) => {
    if (start.button || !link.frame) return;
    const selects = tool.selecting || start.shiftKey || !link.controls?.zoomed;
    drag = { frame: link.frame, start, moved: false, selects };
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
      if (!link.frame || !link.isCurrent) return;
      const { index, spans } = placeOf(link.frame, event);
      return link.hover({ index, spans });
    }
    const { frame, start } = drag;
    drag.moved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > DRAG_PIXELS;
    if (!drag.moved) return;
    if (drag.selects) {
      const anchor = placeOf(frame, start);
      tool.sketch = between(frame, anchor.index, placeOf(frame, event, anchor.facet).index);
      return redraw();
    }
    const [from, to] = [pointOf(frame, start), pointOf(frame, event)];
    const spans = frame.sides.flatMap((side, n) => (side ? [shifted(side, (from[n] - to[n]) / side.cell)] : []));
    link.set({ viewport: Object.fromEntries(spans) });
  });
  surface.addEventListener("pointerup", (event) => {
    if (tool.sketch) link.set({ region: tool.sketch });
    else if (drag && !drag.moved) {
      const { index, spans } = placeOf(drag.frame, event);
      link.act(["point", index, spans], "index");
    }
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
      if (!(event.ctrlKey || event.metaKey) || !link.frame) return;
      event.preventDefault();
      turned += event.deltaMode ? Math.sign(event.deltaY) * WHEEL_NOTCH : event.deltaY;
      if (Math.abs(turned) < WHEEL_NOTCH) return;
      zoom(link, -Math.sign(turned), placeOf(link.frame, event).index);
      turned = 0;
    },
    { passive: false },
  );

  /** @type {number[] | null} */
  let corner = null;
  surface.addEventListener("keydown", (event) => {
    const { frame, controls } = link;
    if (!frame || !controls) return;
    /** @type {(axis: number, step: number) => void} */
    const step = (axis, by) => link.move({ [axis]: clamp(link.index[axis] + by, 0, controls.axes[axis].size - 1) });
    const slider = controls.axes.findIndex((axis, n) => controls.paging[n] && axis.size > 1);
    const hasCommand = event.ctrlKey || event.metaKey;
    if (event.key in ARROWS) {
      const [n, direction] = ARROWS[event.key];
      const side = frame.sides[n];
      corner = event.shiftKey ? (corner ?? link.index) : null;
      if (side) step(side.axis, direction * (hasCommand || event.altKey ? Math.ceil((side.stop - side.start) / 8) : 1));
      if (corner) link.set({ region: between(frame, corner, link.index) });
    } else if (hasCommand) return;
    else if (event.key === "+" || event.key === "=") zoom(link, 1);
    else if (event.key === "-") zoom(link, -1);
    else if (event.key === "0") link.set({ viewport: {} });
    else if (event.key === "Escape" && link.status.selected) link.set({ region: {} });
    else if (event.key.startsWith("Page") && slider >= 0) step(slider, event.key === "PageUp" ? -1 : 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}
