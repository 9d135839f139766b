// This module stands in for the kernel in a saved page, which holds every frame.
import { render } from "./explorer.js";
import { keyOf } from "./frames.js";
import { withBuffers } from "./link.js";

const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "");
/** @type {(content: any, buffers: ArrayBufferView[]) => void} */
let deliver = () => {};
/**
 * The frames of the last answer are kept, because a step often changes only one of three planes.
 * @type {Map<string, any>}
 */
let lastFrames = new Map();

/** @param {number} number */
async function unpackedBlob(number) {
  const packed = Uint8Array.from(atob(saved.blobs[number]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new DataView(await new Response(stream).arrayBuffer());
}

/** @param {string} key */
async function savedFrame(key) {
  const { content, blobs } = saved.frames[key];
  return lastFrames.get(key) ?? withBuffers(content, await Promise.all(blobs.map(unpackedBlob)));
}

/**
 * Returns the key of each plane at an index. offline.py makes the same keys.
 * @param {number[]} index
 */
function keysOf(index) {
  const { kind, paging, settings } = saved.controls;
  if (!kind.crosses_at_cursor) return [keyOf(index, paging)];
  // Each of three planes depends only on the one axis that it does not span.
  const normals = [settings.depth, settings.cols, settings.rows];
  return normals.map((normal, number) => {
    const own = index.map((at, axis) => (normals.includes(axis) && axis !== normal ? 0 : at));
    return `${number}:${keyOf(own, paging)}`;
  });
}

/** @param {{id: string, epoch: number, kept: string | null, gestures: any[][]}} request */
async function answer({ id, epoch, kept, gestures }) {
  for (const [verb, settings] of gestures) {
    if (verb !== "set") continue;
    saved.index = settings.index ?? saved.index;
    saved.turn = settings.turn ?? saved.turn;
  }
  const { index, controls, turn } = saved;
  const keys = keysOf(index);
  const planes = await Promise.all(keys.map(savedFrame));
  lastFrames = new Map(planes.map((plane, n) => [keys[n], plane]));

  /** @type {Record<string, any>} */
  const reply = { kind: "view", id, epoch: 0, index, turn, key: keyOf(index, controls.paging), final: true, jobs: [] };
  if (epoch !== reply.epoch) reply.controls = controls;
  if (kept !== reply.key) {
    const [first, ...others] = planes;
    const coordinates = Object.assign({}, ...planes.map((plane) => plane.coordinates));
    reply.frame = { ...first, other_planes: { ...others }, coordinates };
  }
  deliver(reply, []);
}

render(
  {
    model: { get: () => "saved", on: (_, listener) => (deliver = listener), off: () => {}, send: answer },
    el: document.querySelector("main") ?? document.body,
  },
  true,
);
