// Stands in for the kernel in a saved page, which holds every frame.
import { render } from "./explorer.js";
import { keyOf, restored } from "./link.js";

const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "");
/** @type {(content: any, buffers: ArrayBufferView[]) => void} */
let deliver = () => {};

/** @param {number} number */
async function unpacked(number) {
  const packed = Uint8Array.from(atob(saved.blobs[number]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new DataView(await new Response(stream).arrayBuffer());
}

/** @type {Map<string, any>} The frames of the last answer. */
let last = new Map();

/** @param {string} key */
async function savedFrame(key) {
  const { content, blobs } = saved.frames[key];
  return last.get(key) ?? restored(content, await Promise.all(blobs.map(unpacked)));
}

/**
 * An ortho view has a frame for each plane, by its place on the one axis that it does not span.
 * @param {number[]} index
 */
function keysOf(index) {
  const { paging, settings } = saved.controls;
  if (settings.view !== "ortho") return [keyOf(index, paging)];
  const normals = [settings.depth, settings.cols, settings.rows];
  return normals.map((normal, n) => `${n}:${keyOf(index.map((at, axis) => (normals.includes(axis) && axis !== normal ? 0 : at)), paging)}`);
}

/** @param {{id: string, epoch: number, kept: string | null, gestures: any[][]}} request */
async function answer({ id, epoch, kept, gestures }) {
  for (const [verb, settings] of gestures) {
    if (verb === "set") Object.assign(saved, { index: settings.index ?? saved.index, turn: settings.turn ?? saved.turn });
  }
  const { index, controls, turn } = saved;
  const [key, keys] = [keyOf(index, controls.paging), keysOf(index)];
  const [first, ...others] = await Promise.all(keys.map(savedFrame));
  last = new Map([first, ...others].map((plane, n) => [keys[n], plane]));
  const coordinates = Object.assign({}, first.coordinates, ...others.map((plane) => plane.coordinates));
  const frame = kept === key ? null : { ...first, others: { ...others }, coordinates };
  const reply = { kind: "view", id, epoch: 0, index, turn, key, frame, final: true, jobs: [] };
  deliver(epoch ? { ...reply, controls } : reply, []);
}

render(
  {
    model: { get: () => "saved", on: (_, listener) => (deliver = listener), off: () => {}, send: answer },
    el: document.querySelector("main") ?? document.body,
  },
  true,
);
