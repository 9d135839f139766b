// This module handles the keys that act on the picture while it has the focus.
import { clamp } from "./elements.js";
import { spansBetween, turnVolume, zoom } from "./pointing.js";
/** @import {Link} from "./link.js" */
/** @import {Controls, Frame} from "./types.js" */

const DEGREES_PER_KEY = 10;
/**
 * Each arrow moves this far down and to the right.
 * @type {Record<string, number[]>}
 */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
/** @type {Record<string, number>} */
const PAGE_STEPS = { PageUp: -1, PageDown: 1 };

/**
 * @param {Link} link
 * @param {HTMLElement} surface
 */
export function listenForKeys(link, surface) {
  /**
   * A selection by keys keeps its first corner for as long as nothing else moves the cursor.
   * @type {{corner: number[], cursor: string} | null}
   */
  let selection = null;

  /** @type {(controls: Controls, axis: number, steps: number) => void} */
  function moveAlong(controls, axis, steps) {
    link.move({ [axis]: clamp(link.index[axis] + steps, 0, controls.axes[axis].size - 1) });
  }

  /** @type {(event: KeyboardEvent, frame: Frame, controls: Controls) => void} */
  function pressArrow(event, frame, controls) {
    const [down, right] = ARROWS[event.key];
    if (controls.kind.can_turn) turnVolume(link, link.preview.turn, right * DEGREES_PER_KEY, down * DEGREES_PER_KEY);
    const corner = selection?.cursor === link.index.join() ? selection.corner : link.index;
    selection = null;
    const side = frame.sides[Math.abs(right)];
    if (!side) return;
    let steps = down + right;
    if (side.flipped) steps = -steps;
    if (event.ctrlKey || event.metaKey || event.altKey) steps *= Math.ceil((side.stop - side.start) / 8);
    moveAlong(controls, side.axis, steps);
    if (!event.shiftKey) return;
    selection = { corner, cursor: link.index.join() };
    link.set({ region: spansBetween(frame, corner, link.index) });
  }

  /**
   * Carries out any other key, and returns whether it was one of ours.
   * @type {(key: string, controls: Controls) => boolean}
   */
  function pressOther(key, controls) {
    const isOffPlane = (/** @type {string} */ role) => role !== "rows" && role !== "cols";
    const slider = controls.axes.findIndex(({ size, role }, axis) => controls.paging[axis] && size > 1 && isOffPlane(role));
    if (key === "+" || key === "=") zoom(link, 1);
    else if (key === "-") zoom(link, -1);
    else if (key === "0") link.set({ viewport: {} });
    else if (key in PAGE_STEPS && slider >= 0) moveAlong(controls, slider, PAGE_STEPS[key]);
    else if (key === "Escape" && link.status.selected) {
      selection = null;
      link.set({ region: {} });
    } else return false;
    return true;
  }

  surface.addEventListener("keydown", (event) => {
    const { frame, controls } = link;
    if (!frame || !controls) return;
    if (event.key in ARROWS) pressArrow(event, frame, controls);
    else if (event.ctrlKey || event.metaKey || !pressOther(event.key, controls)) return;
    event.preventDefault();
    event.stopPropagation();
  });
}
