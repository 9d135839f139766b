// While a handle of a histogram is dragged, this module repaints the frame without the kernel.
//
// A "share" is a place across a histogram, from 0 to 1. The kernel has sent each pixel's share in
// 16 bits, as its "level". A table then gives each level its colour index under the new limits.
import { clamp } from "./elements.js";
import { bytesOf, planesOf, wordsOf } from "./paint.js";
/** @import {Frame, Histogram, Levels, Plane, Volume} from "./types.js" */

// Higher colour indices are special values, which keep their colours.
const TOP_INDEX = 247;
// A table has an entry for every 16th level, so `(level + 8) >> 4` finds the nearest.
const TABLE_STEPS = 4096;

/**
 * @param {Histogram} histogram
 * @param {number} value
 */
export function shareOf({ domain, log, linear_width }, value) {
  /** @param {number} one */
  function stretched(one) {
    if (linear_width) return Math.asinh(one / linear_width);
    // The differences of halves cannot overflow.
    return log ? Math.log(one) : one / 2;
  }
  const [low, high, at] = [...domain, value].map(stretched);
  return high > low ? (at - low) / (high - low) : 0.5;
}

/**
 * @param {number} share
 * @param {number[]} limits These are shares too.
 */
function colourIndexOf(share, [low, high]) {
  return Math.round(TOP_INDEX * clamp((share - low) / (high - low), 0, 1));
}

/** @param {number[]} limits */
function indexTable(limits) {
  return new Uint8Array(TABLE_STEPS + 1).map((_, step) => colourIndexOf(step / TABLE_STEPS, limits));
}

/**
 * @param {Plane} plane
 * @param {Levels["planes"][string]} values
 * @param {Levels} all
 * @param {(Uint8Array | null)[]} tables Each histogram has one, unless its channel is off.
 */
function repainted(plane, values, all, tables) {
  const indices = bytesOf(values.indices).slice();
  const levels = new Uint16Array(bytesOf(values.levels).slice().buffer);
  if (plane.rgb) return { ...plane, rgb: addedChannels(plane.rgb, indices, levels, all, tables) };
  const [table] = tables;
  for (let at = 0; table && at < indices.length; at++) {
    if (indices[at] <= TOP_INDEX) indices[at] = table[(levels[at] + 8) >> 4];
  }
  return { ...plane, indices, palette: all.ramps };
}

/**
 * Returns new RGB colours, as the sum of the light of each channel.
 * @param {ArrayBufferView} oldRgb
 * @param {Uint8Array} indices
 * @param {Uint16Array} allLevels
 * @param {Levels} all
 * @param {(Uint8Array | null)[]} tables
 */
function addedChannels(oldRgb, indices, allLevels, { ramps, gain }, tables) {
  const count = indices.length;
  const channels = [];
  for (let channel = 0; channel * count < allLevels.length; channel++) {
    // The three colours of a photograph share one table.
    const table = tables[Math.min(channel, tables.length - 1)];
    if (!table) continue;
    const ramp = bytesOf(ramps).subarray(1024 * channel);
    const light = new Float32Array(4 * table.length).map((_, n) => gain * ramp[4 * table[n >> 2] + (n & 3)]);
    channels.push({ light, levels: allLevels.subarray(channel * count) });
  }
  const rgb = new Uint8ClampedArray(bytesOf(oldRgb));
  for (let at = 0; at < count; at++) {
    if (indices[at] > TOP_INDEX) continue;
    let red = 0;
    let green = 0;
    let blue = 0;
    for (let channel = 0; channel < channels.length; channel++) {
      const { light, levels } = channels[channel];
      const from = 4 * ((levels[at] + 8) >> 4);
      red += light[from];
      green += light[from + 1];
      blue += light[from + 2];
    }
    rgb[3 * at] = red;
    rgb[3 * at + 1] = green;
    rgb[3 * at + 2] = blue;
  }
  return rgb;
}

/**
 * Returns a volume with new limits for one layer. The page has only its colour indices, so
 * whatever the old limits clipped stays clipped.
 * @param {Volume} volume
 * @param {number} layerNumber
 * @param {number[]} oldLimits
 * @param {number[]} limits
 */
function recolouredVolume(volume, layerNumber, [low, high], limits) {
  const layer = volume.layers[layerNumber];
  const colours = wordsOf(layer.rgba);
  const rgba = colours.map((_, index) => {
    // Index 0 is empty space, so the scale starts at 1.
    if (index === 0) return 0;
    const share = low + ((high - low) * (index - 1)) / TOP_INDEX;
    return colours[1 + colourIndexOf(share, limits)];
  });
  return { ...volume, layers: { ...volume.layers, [layerNumber]: { ...layer, rgba } } };
}

/**
 * Returns the frame with new limits for one histogram, or null if only the kernel can paint that.
 * @param {Frame} frame
 * @param {Levels | null | undefined} levels
 * @param {number} number
 * @param {number[]} limits
 * @returns {Frame | null}
 */
export function draftOf(frame, levels, number, limits) {
  const allLimits = frame.histograms.map((one) => (one.on ? one.range.map((value) => shareOf(one, value)) : null));
  const oldLimits = allLimits[number];
  if (!oldLimits) return null;
  if (frame.volume) {
    // A volume has a layer only for each channel that is on.
    const layerNumber = allLimits.slice(0, number).filter(Boolean).length;
    return { ...frame, volume: recolouredVolume(frame.volume, layerNumber, oldLimits, limits) };
  }
  if (!levels) return null;
  const tables = allLimits.with(number, limits).map((one) => one && indexTable(one));
  const [first, ...others] = planesOf(frame).map((plane, n) => repainted(plane, levels.planes[n], levels, tables));
  return { ...frame, ...first, other_planes: Object.fromEntries(others.entries()) };
}
