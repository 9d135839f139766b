// Makes the picture of a receptive field follow the pointer. Python has written on each position
// the boxes of the input that it uses (`data-boxes`).

import { all, walkByKeys } from "./explain.js";

/**
 * Paint the part of the input that the position under the pointer uses.
 * @param {HTMLElement} field
 */
function followField(field) {
  const [plane] = all(field, ".ndviz-plane");
  const [readout] = all(field, ".ndviz-sees");
  const positions = all(field, "[data-boxes]");
  const paint = `linear-gradient(${plane.dataset.colour},${plane.dataset.colour})`;
  for (const position of positions) {
    const boxes = (position.dataset.boxes ?? "").split(" ").filter(Boolean);
    const places = boxes.map((box) => box.split(",").map((length) => `${length}px`));
    const point = () => {
      plane.style.background = places.map(([x, y, w, h]) => `${paint} ${x} ${y}/${w} ${h} no-repeat`).join();
      readout.textContent = position.title;
      for (const other of positions) other.style.background = other === position ? paint : "#80808040";
    };
    position.addEventListener("pointerover", point);
    position.addEventListener("focus", point);
  }
  walkByKeys(positions);
  field.classList.add("is-live");
}

/** Set up every receptive field in the page that has not been set up yet. */
export function enlivenFields() {
  all(document, ".ndviz-field:not(.is-live)").forEach(followField);
}
