// This module has the texts under the picture.
import { NO_ANSWER, copyButton, h } from "../dom.js";
import { axisChip, button, onChange } from "./elements.js";
/** @import {Link} from "./link.js" */
/** @import {Controls, Job} from "./types.js" */

const CELL_IS_RUNNING = "A cell is running, and this is its view. Your change applies when the cell ends.";

/**
 * Returns the name of each drawn axis, with the way that it runs.
 * @param {Controls} controls
 */
function drawnAxes({ axes, arrow }) {
  const directions = Object.entries({ rows: arrow, cols: "→", depth: "in depth" });
  return directions.flatMap(([role, direction]) => {
    const axis = axes.find((one) => one.role === role);
    return axis ? [axisChip(axis, `${axis.title} ${direction}`), " "] : [];
  });
}

/**
 * Returns the lines that say what is drawn, what is under the cursor, and what is selected.
 * @param {Link} link
 * @param {HTMLElement} picture It gets the focus when the selection's buttons disappear.
 */
export function createReadouts(link, picture) {
  const slice = h("code", { class: "slice" });
  const plane = h("span", { class: "plane" });
  const ownAxes = h("span");
  const valueAxis = h("span");
  const copyCall = copyButton(() => link.status.call ?? "", "Copy as nv.show");
  copyCall.className = "live call";
  const readout = h("code", { class: "readout live", role: "status" });
  const caption = h("div", { class: "caption" });
  const code = h("code");
  const statistics = h("span", { class: "statistics" });
  const clear = button("Clear", "clear the selection", () => {
    link.set({ region: {} });
    picture.focus();
  });
  const selection = h("div", { class: "row selection" }, code, copyButton(() => code.textContent ?? ""), clear, statistics);
  /** @type {(markup: string) => void} */
  const showCaption = onChange((markup) => (caption.innerHTML = markup));
  /** @type {(controls: Controls) => void} */
  const showPlane = onChange((controls) => plane.replaceChildren(...drawnAxes(controls)));

  function cursorReadout() {
    const isKnown = link.index.join() === link.status.index.join();
    if (isKnown) return link.status.readout ?? "";
    return link.pendingReadout(link.index);
  }

  function update() {
    const { status, controls, frame } = link;
    if (!controls) return;
    slice.textContent = frame?.code ?? "";
    showPlane(controls);
    // A picture that has axes of its own names those, and not the array's.
    ownAxes.textContent = frame?.axis_titles.join(" ") ?? "";
    valueAxis.textContent = frame?.value_title ? `${frame.value_title} ↑` : "";
    valueAxis.hidden = !valueAxis.textContent;
    ownAxes.hidden = !ownAxes.textContent;
    plane.hidden = !ownAxes.hidden;
    copyCall.title = status.call ?? "";
    readout.textContent = link.pointer.readout || cursorReadout();
    readout.hidden = !controls.kind.shows_elements;
    showCaption(frame?.caption ?? "");
    caption.classList.toggle("outdated", Boolean(link.preview.draft));
    selection.hidden = !status.selected;
    code.textContent = status.selected?.code ?? "";
    statistics.textContent = status.selected?.statistics ?? "";
  }
  const heading = h("div", { class: "heading" }, slice, valueAxis, plane, ownAxes, copyCall);
  return { element: h("div", { class: "under" }, heading, readout, caption, selection), update };
}

/** @type {(link: Link, name: string) => {element: HTMLElement, update: (job: Job) => void}} */
function createJobRow(link, name) {
  let verb = "start";
  const label = h("span");
  const bar = h("progress", { max: 1, "aria-label": "progress" });
  const toggle = h("button", { type: "button", onclick: () => link.act([verb, name]) });
  /** @param {Job} job */
  function update(job) {
    const isRunning = job.status === "running";
    verb = isRunning ? "cancel" : "start";
    label.textContent = job.label;
    if (job.error) label.append(`: ${job.error}`);
    bar.value = job.share;
    bar.hidden = !isRunning;
    toggle.textContent = { running: "Cancel", failed: "Try again", stopped: "Start" }[job.status];
  }
  return { element: h("div", { class: "row job" }, label, bar, toggle), update };
}

/** @param {Link} link */
function noteText({ kernel, isUserWaiting, status }) {
  if (kernel === "responsive") return status.note ?? "";
  if (kernel === "overdue") return NO_ANSWER;
  return isUserWaiting ? CELL_IS_RUNNING : "";
}

/**
 * Sets a text only if it is new, or a screen reader would say it again.
 * @type {(element: HTMLElement, text: string) => void}
 */
function announce(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Returns the errors, the note on a silent kernel, and the progress of long reads.
 * @param {Link} link
 */
export function createNotices(link) {
  const error = h("div", { class: "error", role: "alert" });
  const note = h("div", { class: "note", role: "status" });
  const jobs = h("div");
  /** @type {Map<string, ReturnType<typeof createJobRow>>} */
  const rows = new Map();

  function update() {
    const { status } = link;
    announce(error, status.error ?? "");
    announce(note, noteText(link));
    for (const [name, row] of rows) {
      if (status.jobs.some((job) => job.name === name)) continue;
      rows.delete(name);
      row.element.remove();
    }
    for (const job of status.jobs) {
      let row = rows.get(job.name);
      if (!row) {
        row = createJobRow(link, job.name);
        rows.set(job.name, row);
        jobs.append(row.element);
      }
      row.update(job);
    }
  }
  return { element: h("div", {}, error, note), jobs, update };
}
