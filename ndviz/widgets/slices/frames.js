// The page keeps the frames near its cursor, so that a step along a slider needs no round trip.
/** @import {Controls, Frame} from "./types.js" */

const KEPT_FRAMES = 24;
const KEPT_VOLUMES = 2;
// Frames are fetched this many steps along the direction in which the cursor last moved.
const STEPS_AHEAD = [1, 2, 3, 4, -1];

/**
 * Returns the name of a frame within its epoch. `frame_key` in protocol.py makes the same names.
 * @param {number[]} index
 * @param {number[]} paging
 */
export function keyOf(index, paging) {
  return index.map((at, axis) => paging[axis] && Math.floor(at / paging[axis])).join(",");
}

/** Holds the frames of one epoch, and knows which ones to fetch next. */
export class FrameStore {
  epoch = -1;
  /** The cursor last moved along this axis, in this direction. */
  heading = { axis: -1, direction: 1 };
  /** @type {Map<string, {frame: Frame, final: boolean}>} */
  #frames = new Map();
  /** @type {Set<string>} */
  #ordered = new Set();

  /** @param {number} epoch */
  startEpoch(epoch) {
    this.epoch = epoch;
    this.#frames.clear();
    this.#ordered.clear();
  }

  /** @param {string} key */
  get(key) {
    return this.#frames.get(key);
  }

  /**
   * Adds a frame. If there are then too many, drops the oldest that is not in sight.
   * @param {{key: string, frame: Frame, final: boolean}} message
   * @param {string} keyInSight
   */
  add({ key, frame, final }, keyInSight) {
    this.#ordered.delete(key);
    // A map keeps the order of insertion, so a frame that comes again must first be removed.
    this.#frames.delete(key);
    this.#frames.set(key, { frame, final });
    const limit = frame.volume ? KEPT_VOLUMES : KEPT_FRAMES;
    if (this.#frames.size <= limit) return;
    const [oldest] = [...this.#frames.keys()].filter((other) => other !== keyInSight);
    this.#frames.delete(oldest);
  }

  /**
   * Notes that a frame has been asked for.
   * @param {string} key
   */
  order(key) {
    this.#ordered.add(key);
  }

  /**
   * Returns the indices of the nearby frames that are neither here nor on their way.
   * @param {number[]} cursor
   * @param {Controls} controls
   */
  missingNear(cursor, { axes, paging }) {
    let { axis, direction } = this.heading;
    if (paging[axis] !== 1) axis = axes.findIndex(({ role, size }) => role === "slider" && size > 1);
    if (axis < 0) return [];
    const { size } = axes[axis];
    // The positions wrap around, as Play does. The multiple of `size` keeps them positive.
    const positions = STEPS_AHEAD.map((steps) => (cursor[axis] + steps * direction + 4 * size) % size);
    const others = positions.filter((at) => at !== cursor[axis]).map((at) => cursor.with(axis, at));
    return others.filter((index) => {
      const key = keyOf(index, paging);
      return !this.#frames.has(key) && !this.#ordered.has(key);
    });
  }
}
