import { bytesOf, planesOf } from "./paint.js";
/** @import {Frame, Histogram, Levels, Plane, Volume} from "./types.js" */

const TOP_CODE = 247;

/**
 * Where a value lies across a histogram, from 0 to 1 within it.
 * @param {Histogram} histogram
 * @param {number} value
 */
export function shareOf({ domain, log }, value) {
  const [low, high, at] = [...domain, value].map((one) => (log ? Math.log(one) : one / 2));
  return high > low ? (at - low) / (high - low) : 0.5;
}

/**
 * @param {number} share
 * @param {number[]} ends
 */
function codeOf(share, [low, high]) {
  return Math.round(TOP_CODE * Math.min(1, Math.max(0, (share - low) / (high - low))));
}

/**
 * @param {Plane} plane
 * @param {Levels["planes"][string]} values
 * @param {Levels} all
 * @param {(number[] | null)[]} ranges By channel, as shares. One that is off has none.
 */
function repainted(plane, values, { ramps, gain }, ranges) {
  const [old, levels] = [bytesOf(values.codes), new Uint16Array(bytesOf(values.levels).slice().buffer)];
  const tables = ranges.map((ends) => ends && new Uint8Array(4097).map((_, level) => codeOf(level / 4096, ends)));
  if (plane.codes) {
    const [codes, [table]] = [old.slice(), tables];
    for (let at = 0; table && at < codes.length; at++) if (codes[at] <= TOP_CODE) codes[at] = table[(levels[at] + 8) >> 4];
    return { ...plane, codes: new DataView(codes.buffer), palette: ramps };
  }
  const [count, colours, rgb] = [old.length, bytesOf(ramps), bytesOf(plane.rgb ?? ramps).slice()];
  const clamped = new Uint8ClampedArray(rgb.buffer);
  const lit = Array.from({ length: levels.length / count }, (_, channel) => {
    const codes = tables[tables.length > 1 ? channel : 0];
    const light = codes && new Float32Array(4 * codes.length).map((_, n) => gain * colours[1024 * channel + 4 * codes[n >> 2] + (n & 3)]);
    return light && { light, levels: levels.subarray(channel * count) };
  }).filter((channel) => channel !== null);
  for (let at = 0; at < count; at++) {
    if (old[at] > TOP_CODE) continue;
    let red = 0, green = 0, blue = 0;
    for (let channel = 0; channel < lit.length; channel++) {
      const { light, levels } = lit[channel];
      const from = ((levels[at] + 8) >> 4) * 4;
      red += light[from];
      green += light[from + 1];
      blue += light[from + 2];
    }
    clamped[3 * at] = red;
    clamped[3 * at + 1] = green;
    clamped[3 * at + 2] = blue;
  }
  return { ...plane, rgb: new DataView(rgb.buffer) };
}

/**
 * The page has only a volume's codes, so what lay beyond the old range stays at its end.
 * @param {Volume} volume
 * @param {number} number Of the body.
 * @param {number[]} before
 * @param {number[]} ends
 */
function relit(volume, number, [low, high], ends) {
  const body = volume.bodies[number];
  const old = new Uint32Array(bytesOf(body.rgba).slice().buffer);
  const rgba = old.map((_, code) => code && old[1 + codeOf(low + ((high - low) * (code - 1)) / TOP_CODE, ends)]);
  return { ...volume, bodies: { ...volume.bodies, [number]: { ...body, rgba: new DataView(rgba.buffer) } } };
}

/**
 * The frame with one histogram's range at other shares, or null if only the kernel can paint that.
 * @param {Frame} frame
 * @param {Levels | null | undefined} levels
 * @param {number} number
 * @param {number[]} ends
 * @returns {Frame | null}
 */
export function drafted(frame, levels, number, ends) {
  const { volume, histograms } = frame;
  const ranges = histograms.map((one) => (one.on ? one.range.map((end) => shareOf(one, end)) : null));
  const before = ranges[number];
  if (!before) return null;
  if (volume) return { ...frame, volume: relit(volume, ranges.slice(0, number).filter(Boolean).length, before, ends) };
  if (!levels) return null;
  const [first, ...others] = planesOf(frame).map((plane, n) => repainted(plane, levels.planes[n], levels, ranges.with(number, ends)));
  return { ...frame, ...first, others: Object.fromEntries(others.entries()) };
}
