import { h } from "../dom.js";
import { colourOf, traced } from "./paint.js";
import { chooser } from "./sliders.js";
/** @import {Link} from "./link.js" */

const [PLOT_WIDTH, PLOT_HEIGHT] = [600, 96];
const CHANNEL_COLOURS = ["#e5484d", "#30a46c", "#3d8bdc", "#808080"];

/**
 * @param {string} data
 * @param {string} stroke
 * @param {number} width
 */
function path(data, stroke, width) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "path");
  element.setAttribute("d", data);
  element.setAttribute("style", `stroke:${stroke};stroke-width:${width}px`);
  return element;
}

/**
 * The values along one axis through the cursor.
 * @param {Link} link
 */
export function createProfile(link) {
  const along = chooser("axis of the profile", (value) => link.set({ profile: value ? +value : null }));
  const plot = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  plot.setAttribute("viewBox", `0 0 ${PLOT_WIDTH} ${PLOT_HEIGHT}`);
  plot.setAttribute("preserveAspectRatio", "none");
  plot.setAttribute("role", "img");
  const [code, pooled, ends] = [h("code"), h("span", { class: "quiet" }), h("div", { class: "ends quiet" })];
  const span = h("div", { class: "domain quiet" });
  const figure = h("div", { class: "profile" }, ends, plot, span);
  const element = h("div", {}, h("div", { class: "row" }, "profile along", along.select, code, pooled), figure);
  /** @type {unknown} */
  let drawn;

  function update() {
    const { controls, frame } = link;
    const { profile } = link.status;
    if (!controls || !frame || profile === drawn) return;
    drawn = profile;
    const choices = controls.axes.flatMap((axis, number) => (axis.size > 1 ? [[String(number), axis.name]] : []));
    along.update([["", "no axis"], ...choices], profile?.axis);
    code.textContent = profile?.code ?? "";
    figure.hidden = !profile?.line;
    pooled.textContent = (profile?.line?.factor ?? 1) > 1 ? `each point: least to greatest of ${profile?.line?.factor}` : "";
    if (!profile?.line) return;
    const { line, axis } = profile;
    const count = line.points;
    const lines = Array.from({ length: line.marks.byteLength / count }, (_, n) =>
      traced(line, n * count, count, PLOT_WIDTH / count, PLOT_HEIGHT),
    );
    const cursor = (((link.status.index[axis] + 0.5) / line.factor) * PLOT_WIDTH) / count;
    const { accent, name, size } = controls.axes[axis];
    const colours = lines.length > 1 ? CHANNEL_COLOURS : [accent];
    plot.setAttribute("aria-label", `${profile.code}, from ${line.ends.join(" to ")}`);
    plot.replaceChildren(
      path(`M${cursor},0V${PLOT_HEIGHT}`, "#808080", 1),
      ...lines.flatMap(({ stroke, dots }, n) => [path(stroke, colours[n], 1.5), path(count <= 64 ? dots : "", colours[n], 5)]),
      ...lines.flatMap(({ marks }) => marks).map(([x, mark]) => path(`M${x},0V${PLOT_HEIGHT}`, colourOf(frame, mark), 2)),
    );
    span.replaceChildren(...["0", `${name} →`, String(size - 1)].map((text) => h("span", {}, text)));
    ends.replaceChildren(...line.ends.toReversed().map((text) => h("span", { title: text }, text)));
  }
  return { element, update };
}
