import { h } from "../dom.js";

/** @typedef {(action: string, value: any) => void} Report */

/**
 * @param {string} label
 * @param {string[]} names
 * @param {(name: string) => void} choose
 */
export function menu(label, names, choose) {
  const select = h("select", { "aria-label": label }, ...names.map((name) => h("option", {}, name)));
  select.addEventListener("change", () => choose(select.value));
  return select;
}

/**
 * Return a text box that reports on Enter, or when it loses the focus.
 * @param {string} label
 * @param {number} size
 * @param {(text: string) => void} commit
 */
export function textBox(label, size, commit) {
  const input = h("input", { type: "text", size, "aria-label": label, spellcheck: "false" });
  input.addEventListener("change", () => commit(input.value));
  return input;
}

/**
 * Show Python's text, but only if it has changed, because the user may be typing.
 * @param {HTMLInputElement} input
 * @param {string} text
 */
export function showText(input, text) {
  if (input.dataset.shown !== text) input.value = input.dataset.shown = text;
}

/**
 * Replace children, and keep the focus on the control that has the same key.
 * @param {HTMLElement} parent
 * @param {Node[]} children
 */
export function refill(parent, children) {
  const active = /** @type {Document} */ (parent.getRootNode()).activeElement;
  const key = parent.contains(active) ? active?.getAttribute("data-key") : null;
  parent.replaceChildren(...children);
  const same = parent.querySelector(`[data-key="${key}"]`);
  if (same instanceof HTMLElement) same.focus();
}

/**
 * Return a table whose first column holds a button for each type.
 * @param {string[]} heads
 * @param {{cells: string[], smallest?: boolean}[]} rows
 * @param {string} current
 * @param {(name: string) => void} choose
 */
export function typeTable(heads, rows, current, choose) {
  const lines = rows.map(({ cells: [name, ...rest], smallest }) => {
    const state = { "aria-pressed": String(name === current), "data-key": name };
    const button = h("button", { type: "button", ...state, onclick: () => choose(name) }, name);
    const cells = rest.map((text) => h("td", {}, text));
    return h("tr", { class: smallest && "smallest" }, h("th", { scope: "row" }, button), ...cells);
  });
  const head = h("tr", {}, ...heads.map((text) => h("th", { scope: "col" }, text)));
  return h("table", { class: "types" }, h("thead", {}, head), h("tbody", {}, ...lines));
}
