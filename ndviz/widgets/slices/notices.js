import { NO_ANSWER, copyButton, h } from "../dom.js";
import { chip, onChange } from "./stage.js";
import { button } from "./toolbar.js";
/** @import {Link} from "./link.js" */
/** @import {Axis} from "./types.js" */

const RUNNING = "A cell is running, and this is its view. Your change applies when the cell ends.";

/**
 * What is drawn, what is under the cursor, and what is selected.
 * @param {Link} link
 * @param {HTMLElement} picture It gets the focus when the selection's buttons go.
 */
export function createReadouts(link, picture) {
  const value = h("code", { class: "readout live", role: "status" });
  const [caption, slice, plane] = [h("div", { class: "caption" }), h("code", { class: "slice" }), h("span", { class: "plane" })];
  const copy = copyButton(() => link.status.call ?? "", "Copy as nv.show");
  copy.className = "live call";
  const [code, statistics] = [h("code"), h("span", { class: "statistics" })];
  const clear = button("Clear", "clear the selection", () => (link.set({ region: {} }), picture.focus()));
  const selection = h("div", { class: "row selection" }, code, copyButton(() => code.textContent ?? ""), clear, statistics);
  /** @type {(markup: string) => void} */
  const showCaption = onChange((markup) => (caption.innerHTML = markup));
  /** @type {(axes: Axis[]) => void} */
  const showPlane = onChange((axes) => plane.replaceChildren(...axes.flatMap((axis) => [chip(axis), " "])));

  function update() {
    const { status, index, controls, frame } = link;
    if (!controls) return;
    const isKnown = index.join() === status.index.join();
    value.textContent = link.hovered || (isKnown ? (status.readout ?? "") : `${controls.name}[${index.join(", ")}] = …`);
    value.hidden = controls.settings.view === "volume";
    slice.textContent = frame?.code ?? "";
    const arrows = Object.entries({ rows: controls.arrow, cols: "→", depth: "in depth" });
    showPlane(arrows.flatMap(([role, arrow]) => controls.axes.flatMap((axis) => (axis.role === role ? [{ ...axis, name: `${axis.title} ${arrow}` }] : []))));
    copy.title = status.call ?? "";
    showCaption(frame?.caption ?? "");
    caption.classList.toggle("outdated", Boolean(link.draft));
    selection.hidden = !status.selected;
    code.textContent = status.selected?.code ?? "";
    statistics.textContent = status.selected?.statistics ?? "";
  }
  const element = h("div", { class: "under" }, h("div", { class: "heading" }, slice, plane, copy), value, caption, selection);
  return { element, update };
}

/**
 * Errors, a silent kernel, and the progress of long reads.
 * @param {Link} link
 */
export function createNotices(link) {
  const error = h("div", { class: "error", role: "alert" });
  const note = h("div", { class: "note", role: "status" });
  const jobs = h("div");
  /** @type {Map<string, {row: HTMLElement, update: (job: any) => void}>} */
  const rows = new Map();

  /** @param {string} name */
  function createJobRow(name) {
    let running = false;
    const [label, bar] = [h("span"), h("progress", { max: 1, "aria-label": "progress" })];
    const toggle = h("button", { type: "button", onclick: () => link.act([running ? "cancel" : "start", name]) });
    const row = jobs.appendChild(h("div", { class: "row job" }, label, bar, toggle));
    /** @param {Link["status"]["jobs"][number]} job */
    function update(job) {
      running = job.status === "running";
      label.textContent = job.error ? `${job.label}: ${job.error}` : job.label;
      [bar.value, bar.hidden] = [job.share, !running];
      toggle.textContent = running ? "Cancel" : job.error ? "Try again" : "Start";
    }
    return { row, update };
  }

  function update() {
    const { status } = link;
    if (error.textContent !== (status.error ?? "")) error.textContent = status.error ?? "";
    const text = link.isFollowing ? (link.awaitsPerson ? RUNNING : "") : link.overdue ? NO_ANSWER : (status.note ?? "");
    if (note.textContent !== text) note.textContent = text;
    for (const [name, { row }] of rows) {
      if (!status.jobs.some((job) => job.name === name) && rows.delete(name)) row.remove();
    }
    for (const job of status.jobs) {
      if (!rows.has(job.name)) rows.set(job.name, createJobRow(job.name));
      rows.get(job.name)?.update(job);
    }
  }
  return { element: h("div", {}, error, note), jobs, update };
}
