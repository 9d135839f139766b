import { h } from "../dom.js";
import { chooser } from "./sliders.js";
import { createPlot, outline } from "./stage.js";
/** @import {Link} from "./link.js" */

/**
 * The values along one axis through the cursor.
 * @param {Link} link
 */
export function createProfile(link) {
  const along = chooser("axis of the profile", (value) => link.set({ profile: value ? +value : null }));
  const [code, caption, plot] = [h("code"), h("span", { class: "quiet" }), createPlot()];
  const element = h("div", { class: "profile" }, h("div", { class: "row" }, "profile along", along.select, code, caption), plot.element);
  /** @type {unknown} */
  let drawn;

  function update() {
    const { profile = null, index } = link.status;
    if (!link.controls || profile === drawn) return;
    drawn = profile;
    const choices = link.controls.axes.flatMap((axis, number) => (axis.size > 1 ? [[String(number), axis.name]] : []));
    along.update([["", "no axis"], ...choices], profile?.axis);
    code.textContent = profile?.code ?? "";
    caption.textContent = profile?.frame?.caption ?? "";
    plot.element.hidden = !profile?.frame;
    if (!profile?.frame) return;
    const { frame, axis } = profile;
    plot.show(frame);
    const cursor = { [axis]: [index[axis], index[axis] + 1] };
    plot.outlines.replaceChildren(...frame.facets.flatMap((facet) => outline(frame, facet, cursor, "cursor")));
  }
  return { element, update };
}
