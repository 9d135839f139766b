// Brings the picture of a receptive field to life. Python has written on each position what it sees.

import { all, walkByKeys } from "./explain.js";

/**
 * Paint what the position that is pointed at sees of the input.
 * @param {HTMLElement} field
 */
function followField(field) {
  const [[plane], [says]] = [all(field, ".ndviz-plane"), all(field, ".ndviz-sees")];
  const positions = all(field, "[data-boxes]");
  const paint = `linear-gradient(${plane.dataset.colour},${plane.dataset.colour})`;
  for (const position of positions) {
    const boxes = (position.dataset.boxes ?? "").split(" ").filter(Boolean);
    const places = boxes.map((box) => box.split(",").map((length) => `${length}px`));
    const point = () => {
      plane.style.background = places.map(([x, y, w, h]) => `${paint} ${x} ${y}/${w} ${h} no-repeat`).join();
      says.textContent = position.title;
      for (const other of positions) other.style.background = other === position ? paint : "#80808040";
    };
    position.addEventListener("pointerover", point);
    position.addEventListener("focus", point);
  }
  walkByKeys(positions);
  field.classList.add("is-live");
}

export function enlivenFields() {
  all(document, ".ndviz-field:not(.is-live)").forEach(followField);
}
