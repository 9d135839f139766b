// Stands in for the kernel in a saved page, which holds every frame.
import { render } from "./explorer.js";
import { keyOf } from "./link.js";

const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "");
/** @type {(content: any, buffers: DataView[]) => void} */
let deliver = () => {};

/** @param {number} number */
async function unpacked(number) {
  const packed = Uint8Array.from(atob(saved.blobs[number]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new DataView(await new Response(stream).arrayBuffer());
}

/** @param {{id: string, epoch: number, gestures: any[][]}} request */
async function answer({ id, epoch, gestures }) {
  for (const [verb, settings] of gestures) if (verb === "set") saved.index = settings.index;
  const { index, controls } = saved;
  const key = keyOf(index, controls.paging);
  const { content, blobs } = saved.frames[key];
  const reply = { kind: "view", id, epoch: 0, index, key, frame: content, final: true, jobs: [] };
  deliver(epoch ? { ...reply, controls } : reply, await Promise.all(blobs.map(unpacked)));
}

render(
  {
    model: { get: () => "saved", on: (_, listener) => (deliver = listener), off: () => {}, send: answer },
    el: document.querySelector("main") ?? document.body,
  },
  true,
);
