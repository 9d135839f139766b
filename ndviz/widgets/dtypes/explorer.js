import { h, mount, requester } from "../dom.js";
import { arrayPane } from "./array.js";
import { menu, showText, textBox } from "./controls.js";
import { numberPane } from "./number.js";

/**
 * Build the pane that shows the type and the value that NumPy gives for two operands.
 * @param {string[]} types
 * @param {import("./controls.js").Report} report
 */
function promotionPane(types, report) {
  const change = (/** @type {string} */ name) => (/** @type {string} */ value) => report("promote", { [name]: value });
  const [left, right] = ["left", "right"].map((side) => ({
    side,
    type: menu(`${side} type`, types, change(`${side}_type`)),
    value: textBox(`${side} value`, 6, change(side)),
  }));
  const operator = menu("operator", ["+", "−", "×"], change("operator"));
  const result = h("code", { class: "result" });
  const note = h("span", { class: "note" });
  const element = h(
    "div",
    { class: "pane" },
    h("div", { class: "row" }, h("b", {}, "Promotion"), left.type, left.value, operator, right.type, right.value),
    h("div", { class: "row promoted", "aria-live": "polite" }, result, note),
  );

  /** @param {Record<string, string>} frame */
  function paint(frame) {
    for (const { side, type, value } of [left, right]) {
      type.value = frame[`${side}_type`];
      showText(value, frame[side]);
    }
    operator.value = frame.operator;
    result.textContent = frame.result && `= ${frame.result}`;
    note.textContent = frame.note;
  }
  return { element, paint };
}

/** @param {{model: import("../dom.js").Model, el: HTMLElement}} context */
function render({ model, el }) {
  const root = mount(el, model.get("_uid"), "ndviz-dtypes", "dtype explorer");
  const send = requester(model, root);
  /** @type {import("./controls.js").Report} */
  const report = (action, value) => send({ action, value });
  const types = model.get("_types");
  const array = model.get("_frame").cells ? arrayPane(types, report) : null;
  const number = numberPane(types, report, !array);
  const promotion = promotionPane([...model.get("_python_types"), ...types], report);
  const error = h("div", { class: "error", role: "alert" });
  if (array) root.append(array.element);
  root.append(error, number.element, promotion.element);

  const paintOverview = () => array?.paintOverview(model.get("_overview"));
  // A press on a button may commit a text box. Its answer must not replace the button before the click.
  let isPressed = false;
  root.addEventListener("pointerdown", ({ target }) => {
    isPressed = target instanceof HTMLButtonElement;
    // The timeout lets the click, which follows the pointer's release, come first.
    for (const event of ["pointerup", "pointercancel"]) {
      addEventListener(event, () => setTimeout(endPress), { once: true });
    }
  });
  function endPress() {
    if (!isPressed) return;
    isPressed = false;
    paint();
  }
  function paint() {
    if (isPressed) return;
    const frame = model.get("_frame");
    if (frame.cells) array?.paint(frame.cells);
    number.paint(frame.number);
    promotion.paint(frame.promotion);
    error.textContent = model.get("_error");
  }
  model.on("change:_overview", paintOverview);
  model.on("change:_frame", paint);
  model.on("change:_error", paint);
  paintOverview();
  paint();
}

export default { render };
