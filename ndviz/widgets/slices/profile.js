import { h } from "../dom.js";
import { axisOrNull, dropdown, quiet } from "./elements.js";
import { createPlot, outline } from "./stage.js";
/** @import {Link} from "./link.js" */

/**
 * Returns the plot of the values along one axis through the cursor.
 * @param {Link} link
 */
export function createProfile(link) {
  const along = dropdown("axis of the profile", (value) => link.set({ profile: axisOrNull(value) }));
  const code = h("code");
  const caption = quiet("");
  const plot = createPlot();
  const element = h("div", { class: "profile" }, h("div", { class: "row" }, "profile along", along.select, code, caption), plot.element);
  /** @type {unknown} */
  let drawn;

  function update() {
    const { profile = null, index } = link.status;
    if (!link.controls || profile === drawn) return;
    drawn = profile;
    const options = [["", "no axis"]];
    link.controls.axes.forEach(({ name, size }, axis) => {
      if (size > 1) options.push([String(axis), name]);
    });
    along.update(options, profile?.axis);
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
