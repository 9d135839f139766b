import { h } from "../dom.js";
import { clamp } from "./pointing.js";
import { chip, onChange } from "./stage.js";
/** @import {Link} from "./link.js" */
/** @import {Axis} from "./types.js" */

const PLAY_MS = 80;

/**
 * A drop-down list. Its `value` is for the caller to keep up to date.
 * @param {string} label
 * @param {(value: string) => void} chosen
 */
export function chooser(label, chosen) {
  const select = h("select", { "aria-label": label, onchange: () => chosen(select.value) });
  /** @type {(options: string[][]) => void} */
  const offer = onChange((options) => select.replaceChildren(...options.map(([value, text]) => h("option", { value }, text ?? value))));
  /** @type {(options: string[][], value: unknown) => void} */
  const update = (options, value) => {
    offer(options);
    select.value = String(value ?? "");
  };
  return { select, update };
}

/**
 * The controls of one axis that is off the plane, or that an ortho view moves along.
 * @param {Link} link
 * @param {number} number
 * @param {Axis} axis
 */
function createAxisRow(link, number, axis) {
  const ends = { min: 0, max: axis.size - 1, step: 1 };
  const range = h("input", {
    type: "range",
    ...ends,
    "aria-label": axis.name,
    oninput: () => link.move({ [number]: range.valueAsNumber }),
    onfocus: () => link.expectSteps(number),
  });
  const box = h("input", {
    type: "number",
    ...ends,
    "aria-label": `position on ${axis.name}`,
    style: `min-width:${String(axis.size).length + 4}ch`,
    onchange: () => {
      const typed = Math.round(box.valueAsNumber);
      const at = Number.isNaN(typed) ? link.index[number] : clamp(typed < 0 ? typed + axis.size : typed, 0, ends.max);
      box.valueAsNumber = at;
      link.move({ [number]: at });
    },
  });
  let playing = 0;
  /** @param {boolean} on */
  function setPlaying(on) {
    clearInterval(playing);
    playing = on ? setInterval(advance, PLAY_MS) : 0;
    play.setAttribute("aria-pressed", String(on));
  }
  function advance() {
    if (!range.isConnected || link.status.error) setPlaying(false);
    else if (link.isCurrent && !link.overdue) link.move({ [number]: (link.index[number] + 1) % axis.size });
  }
  const play = h("button", { class: "play", "aria-label": `play ${axis.name}`, "aria-pressed": "false", onclick: () => setPlaying(!playing) });
  const [marks, coordinate] = [h("div", { class: "marks" }), h("span", { class: "coordinate" })];
  const role = chooser(`role of ${axis.name}`, (value) => link.act(["role", number, value]));
  role.select.className = "live";
  const position = [play, h("div", { class: "track" }, range, marks), box, h("span", { class: "quiet" }, `of ${axis.size}`), coordinate];
  const holder = h("div", { class: "position" });
  const element = h("div", { class: "axis-row", style: `--accent:${axis.accent}` }, chip(axis), holder, role.select);

  /** @type {(axis: Axis) => void} */
  const showRole = onChange((now) => {
    role.update(now.roles.map((name) => [name]), now.role);
    role.select.hidden = !now.roles.includes(now.role);
    const moves = now.role === "slider" || now.role === "facets" || role.select.hidden;
    if (moves !== holder.contains(range) || !moves) holder.replaceChildren(...(moves ? position : [h("span", { class: "quiet all" }, `all ${now.size}`)]));
    marks.replaceChildren(
      ...now.marks.map(([colour, start, stop]) =>
        h("span", {
          title: `NaN or infinity at ${stop - start > 1 ? `${start} to ${stop - 1}` : start}`,
          style: `background:${colour};left:${(100 * start) / ends.max}%;width:calc(${(100 * (stop - start - 1)) / ends.max}% + 4px)`,
        }),
      ),
    );
  });
  /** @type {(at: number) => void} */
  const showPosition = onChange((at) => (range.valueAsNumber = box.valueAsNumber = at));

  /** @param {Axis} now */
  function update(now) {
    showRole(now);
    showPosition(link.index[number]);
    // It keeps its room while a frame is on its way, or the slider would move under the pointer.
    coordinate.classList.toggle("labelled", link.frame?.coordinates[number] !== undefined);
    coordinate.textContent = (link.isCurrent && link.frame?.coordinates[number]) || "";
    range.setAttribute("aria-valuetext", `${link.index[number]} ${coordinate.textContent}`.trim());
  }
  return { element, update };
}

/** @param {Link} link */
export function createSliders(link) {
  const grid = h("div", { class: "axes" });
  const element = h("div", { class: "sliders" }, grid);
  /** @type {Map<number, ReturnType<typeof createAxisRow>>} */
  let rows = new Map();
  /** @type {(wanted: [number, string, number][]) => void} */
  const arrange = onChange((wanted) => {
    const axes = link.controls?.axes ?? [];
    rows = new Map(wanted.map(([number]) => [number, createAxisRow(link, number, axes[number])]));
    grid.replaceChildren(...[...rows.values()].map((row) => row.element));
  });

  function update() {
    const axes = link.controls?.axes ?? [];
    const isOrtho = link.controls?.settings.view === "ortho";
    const hasRow = (/** @type {Axis} */ axis) => axis.size > 1 && (isOrtho || axis.roles.includes(axis.role));
    arrange(axes.flatMap((axis, number) => (hasRow(axis) ? [[number, axis.name, axis.size]] : [])));
    rows.forEach((row, number) => row.update(axes[number]));
  }
  return { element, update };
}
