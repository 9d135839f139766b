import { h } from "../dom.js";
import { menu, refill, showText, textBox, typeTable } from "./controls.js";

/** @typedef {{index: string, texts: string[], hovers: string[], colour: string}} CastElement */

const SIDES = ["before", "after", "error"];

/**
 * Return a table of the elements around the cursor, for one of the `SIDES`.
 * @param {{index: string, rows: string[], cols: string[], cells: CastElement[]}} page
 * @param {number} side
 * @param {import("./controls.js").Report} report
 */
function elementTable(page, side, report) {
  const cells = page.cells.map(({ index, texts, hovers, colour }) => {
    const state = {
      "aria-pressed": String(index === page.index),
      "data-key": `${side}:${index}`,
      title: `${SIDES[side]} [${index}] = ${hovers[side]}`,
      style: side > 0 && colour !== "" && `background:${colour}44`,
      onclick: () => report("cell", { index, after: side > 0 }),
    };
    return h("td", {}, h("button", { type: "button", ...state }, texts[side]));
  });
  const width = page.cols.length;
  const lines = Array.from({ length: cells.length / width }, (_, row) => {
    const label = page.rows.length ? h("th", { scope: "row" }, page.rows[row]) : h("td");
    return h("tr", {}, label, ...cells.slice(row * width, (row + 1) * width));
  });
  const head = h("tr", {}, h("td"), ...page.cols.map((text) => h("th", { scope: "col" }, text)));
  return h("table", { class: "cells" }, h("caption", {}, SIDES[side]), head, ...lines);
}

/**
 * Build the pane that shows an array before and after a cast.
 * @param {string[]} types
 * @param {import("./controls.js").Report} report
 */
export function arrayPane(types, report) {
  const title = h("b");
  const target = menu("cast to", types, (name) => report("target", name));
  const memory = h("span", { class: "quiet" });
  const counts = h("div", { class: "row counts", "aria-live": "polite" });
  const panels = h("div", { class: "panels" });
  const notes = h("div", { class: "caption quiet" });
  const index = textBox("index of the element", 12, (text) => report("cell", { index: text, after: true }));
  const tables = h("div", { class: "panels" });
  const candidates = h("div", { class: "scroll" });
  const summary = h("summary");
  const element = h(
    "div",
    { class: "pane" },
    h("div", { class: "row" }, title, "cast to", target, memory),
    counts,
    h("details", {}, summary, candidates),
    panels,
    notes,
    h("div", { class: "row" }, "Element", index, h("span", { class: "quiet" }, "Click a number or a picture to see its bits.")),
    tables,
  );

  /** @param {any} overview */
  function paintOverview(overview) {
    title.textContent = overview.title;
    target.value = overview.target;
    memory.textContent = overview.memory;
    notes.textContent = overview.notes;
    /** @type {string[][]} */
    const swatches = overview.counts;
    counts.replaceChildren(
      ...swatches.map(([colour, text]) => h("span", {}, h("i", { style: `background:${colour}` }), text)),
    );
    // This markup comes from Python's templates, which escape all text.
    panels.innerHTML = overview.panels;
    panels.querySelectorAll(".ndviz-panel").forEach((panel, side) => {
      const image = /** @type {HTMLImageElement} */ (panel.querySelector("table img"));
      image.addEventListener("click", ({ clientX, clientY }) => {
        const { top, left, width, height } = image.getBoundingClientRect();
        report("point", { at: [(clientY - top) / height, (clientX - left) / width], after: side > 0 });
      });
    });
    const best = overview.candidates.find((/** @type {any} */ row) => row.smallest);
    summary.textContent = `Of the usual types, ${best.cells[0]} is the smallest that loses nothing.`;
    const heads = ["type", "memory", "loss"];
    refill(candidates, [typeTable(heads, overview.candidates, overview.target, (name) => report("target", name))]);
  }

  /** @param {any} page */
  function paint(page) {
    showText(index, page.index);
    refill(tables, SIDES.map((_, side) => elementTable(page, side, report)));
  }
  return { element, paint, paintOverview };
}
