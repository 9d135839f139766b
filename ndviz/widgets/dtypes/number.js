import { h } from "../dom.js";
import { menu, refill, showText, textBox, typeTable } from "./controls.js";

/**
 * @typedef {{name: string, bits: string, lowest: number, colour: string, meaning: string}} Field
 * @typedef {{step: number, at: number, label: string, exact: string}} Tick
 */

/**
 * Return one field of a number, with a button for each bit.
 * @param {Field} field
 * @param {import("./controls.js").Report} report
 */
function bitField(field, report) {
  const buttons = [...field.bits].map((digit, place) => {
    const bit = field.lowest + field.bits.length - 1 - place;
    const state = { "aria-pressed": String(digit === "1"), "aria-label": `${field.name} bit ${bit}: ${digit}` };
    return h("button", { type: "button", ...state, "data-key": bit, onclick: () => report("flip", bit) }, digit);
  });
  const caption = h("div", { class: "caption" }, `${field.name} `, h("span", { class: "quiet" }, field.meaning));
  return h("div", { class: "field", style: `--accent:${field.colour}` }, h("div", { class: "digits" }, ...buttons), caption);
}

/**
 * Return the marks on a line of the neighbouring values that the type has.
 * @param {{ticks: Tick[], wanted: number | null}} line
 * @param {import("./controls.js").Report} report
 */
function numberLine(line, report) {
  /** @type {HTMLElement[]} */
  const marks = line.ticks.map(({ step, at, label, exact }) => {
    const state = { class: step ? "tick" : "tick here", style: `left:${100 * at}%`, "data-key": step };
    return h("button", { type: "button", title: exact, ...state, onclick: () => report("step", step) }, label);
  });
  if (line.wanted != null) marks.push(h("span", { class: "wanted", style: `left:${100 * line.wanted}%` }, "asked for"));
  return marks;
}

/**
 * Build the pane that shows one number, bit by bit.
 * @param {string[]} types
 * @param {import("./controls.js").Report} report
 * @param {boolean} open Whether the other types show at first.
 */
export function numberPane(types, report, open) {
  const input = textBox("number", 26, (text) => report("type", text));
  const type = menu("stored as", types, (name) => report("dtype", name));
  const part = menu("part", ["real", "imaginary"], (name) => report("part", Number(name !== "real")));
  const bits = h("div", { class: "bits", role: "group", "aria-label": "bits: press one to flip it" });
  const facts = h("dl", { "aria-live": "polite" });
  const line = h("div", { class: "line", role: "group", "aria-label": "neighbouring values" });
  const others = h("div", { class: "scroll" });
  const fold = h("details", { open }, h("summary", {}, "the same number in other types"), others);
  const controls = h("div", { class: "row" }, h("b", {}, "Number"), input, "as", type, part);
  const element = h("div", { class: "pane" }, controls, bits, facts, line, fold);

  /** @param {any} frame */
  function paint(frame) {
    showText(input, frame.text);
    type.value = frame.dtype;
    part.hidden = frame.part == null;
    part.selectedIndex = frame.part ?? 0;
    /** @type {Field[]} */
    const fields = frame.fields;
    refill(bits, fields.filter(({ name }) => name !== "unused").map((field) => bitField(field, report)));
    facts.replaceChildren(
      h("dt", {}, frame.label),
      h("dd", {}, h("code", { class: "stored" }, frame.stored)),
      h("dt", {}, "error"),
      h("dd", {}, h("code", {}, frame.error), " ", h("span", { class: "note" }, frame.note)),
    );
    line.hidden = !frame.line;
    refill(line, frame.line ? numberLine(frame.line, report) : []);
    const rows = frame.others.map((/** @type {string[]} */ cells) => ({ cells }));
    refill(others, [typeTable(["type", "stored", "error", "what happens"], rows, frame.dtype, (name) => report("dtype", name))]);
  }
  return { element, paint };
}
