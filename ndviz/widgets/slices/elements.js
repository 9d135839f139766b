// These small pieces are shared by the parts of the explorer.
import { h } from "../dom.js";
/** @import {Axis} from "./types.js" */

/**
 * @param {number} value
 * @param {number} min
 * @param {number} max
 */
export function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

/**
 * Returns a function that calls `update` only if its argument differs from last time.
 * @template T
 * @param {(value: T) => void} update
 * @returns {(value: T) => void}
 */
export function onChange(update) {
  /** @type {string | undefined} */
  let last;
  return (value) => {
    const now = JSON.stringify(value);
    if (now !== last) update(value);
    last = now;
  };
}

/**
 * Returns a text that is underlined in the colour of an axis.
 * @param {Axis} axis
 * @param {string} [text]
 */
export function axisChip(axis, text = axis.name) {
  return h("span", { class: "axis", style: `--accent:${axis.accent}` }, text);
}

/** @param {string} text */
export function quiet(text) {
  return h("span", { class: "quiet" }, text);
}

/**
 * @param {string} text
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(text, label, onclick) {
  return h("button", { type: "button", "aria-label": label, title: label, onclick }, text);
}

/**
 * @param {HTMLElement} toggle
 * @param {boolean} isPressed
 */
export function setPressed(toggle, isPressed) {
  toggle.setAttribute("aria-pressed", String(isPressed));
}

/**
 * Returns a drop-down list. Its `update` takes the options, as values with texts, and the choice.
 * @param {string} label
 * @param {(value: string) => void} onChoose
 */
export function dropdown(label, onChoose) {
  const select = h("select", { "aria-label": label, onchange: () => onChoose(select.value) });
  /** @type {(options: string[][]) => void} */
  const offer = onChange((options) => {
    select.replaceChildren(...options.map(([value, text]) => h("option", { value }, text ?? value)));
  });
  /** @type {(options: string[][], value: unknown) => void} */
  const update = (options, value) => {
    offer(options);
    select.value = String(value ?? "");
  };
  return { select, update };
}

/**
 * Returns the axis that a drop-down list names, or null for its empty choice.
 * @param {string} value
 */
export function axisOrNull(value) {
  return value === "" ? null : Number(value);
}
