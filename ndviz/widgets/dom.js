/**
 * The explorers use this part of anywidget's model. JupyterLite leaves out each field whose
 * value is None, so what comes from Python is compared with null by `==`.
 * @typedef {object} Model
 * @property {(name: string) => any} get
 * @property {(name: string, value: any) => void} set
 * @property {() => void} save_changes
 * @property {(event: string, listener: (...args: any[]) => void) => void} on
 * @property {(event: string, listener: (...args: any[]) => void) => void} off
 * @property {(content: any) => void} send
 * @property {any} [widget_manager] This belongs to the host. In JupyterLab it has the `kernel`.
 */

export const NO_ANSWER = "The kernel is busy or has stopped. The explorer goes on when it answers.";
const GONE = "The kernel has gone, so this no longer responds. Run the cell again.";
const UNSAVED = "The page was reloaded, so a saved notebook keeps the view from before. Run the cell again to save this one.";

/**
 * Makes an element. A string child is always text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [attributes] One whose name starts with "on" is a listener.
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children);
  return element;
}

/**
 * Returns whether a key is one of the notebook's own shortcuts, such as Ctrl+S or Shift+Enter.
 * @param {KeyboardEvent} event
 */
function isForNotebook({ key, ctrlKey, metaKey, shiftKey }) {
  const hasCommand = ctrlKey || metaKey;
  if (key === "Enter") return hasCommand || shiftKey;
  return hasCommand && !key.startsWith("Arrow");
}

/**
 * Stops the notebook from taking keys as shortcuts. An "x" on a button would cut the cell.
 * @param {HTMLElement} root
 */
function keepKeys(root) {
  // Notebook 7 hears a key before its target does, and heeds only this mark on that very element.
  const mark = (/** @type {KeyboardEvent} */ event) => {
    const { target } = event;
    if (target instanceof Element && root.contains(target)) {
      target.toggleAttribute("data-lm-suppress-shortcuts", !isForNotebook(event));
    }
  };
  root.addEventListener("focusin", () => addEventListener("keydown", mark, true));
  root.addEventListener("focusout", () => removeEventListener("keydown", mark, true));
  root.addEventListener("keydown", (event) => {
    if (!isForNotebook(event)) event.stopPropagation();
  });
}

/**
 * Adds an explorer's root element, which also hides the static picture above it.
 * @param {HTMLElement} parent
 * @param {string} uid With "", the static picture stays in sight.
 * @param {string} className
 * @param {string} label
 */
export function mount(parent, uid, className, label) {
  const root = h("div", {
    class: `ndviz-widget ${className} ${uid && `ndviz-live-${uid}`} mathjax_ignore`,
    role: "group",
    "aria-label": label,
  });
  keepKeys(root);
  // JupyterLab cancels the input that Enter makes in a field, and with it the change event.
  root.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || isForNotebook(event)) return;
    if (!(event.target instanceof HTMLInputElement)) return;
    event.preventDefault();
    event.target.dispatchEvent(new Event("change"));
  });
  parent.append(root);
  return root;
}

/**
 * Returns a function that sends a request. While one goes unanswered, a notice says so and the rest is dimmed.
 * @param {Model} model
 * @param {HTMLElement} root
 */
export function requester(model, root) {
  watchKernel(model, root);
  const notice = root.appendChild(h("div", { class: "notice unanswered", role: "note", hidden: true }, NO_ANSWER));
  let patience = 0;
  model.on("msg:custom", ({ kind }) => {
    if (kind !== "receipt") return;
    clearTimeout(patience);
    patience = 0;
    notice.hidden = true;
  });
  return (/** @type {object} */ request) => {
    patience ||= setTimeout(() => (notice.hidden = false), 700);
    try {
      model.send({ ...request, receipt: true });
    } catch {
      // There is no kernel, which the notice will say.
    }
  };
}

/**
 * Says when the kernel has gone, or the static picture is no longer kept up. JupyterLab updates an
 * output only in the page that ran its cell.
 * @param {Pick<Model, "get" | "on" | "widget_manager">} model
 * @param {HTMLElement} root
 */
export function watchKernel(model, root) {
  function sayGone() {
    if (!root.classList.contains("gone")) root.prepend(h("div", { class: "notice" }, GONE));
    root.classList.add("gone");
  }
  // ipywidgets sends this to a view only when its kernel is restarted.
  model.on("comm_live_update", sayGone);
  // JupyterLab disposes of its connection to a kernel that is shut down, dies or is replaced.
  model.widget_manager?.kernel?.disposed?.connect(sayGone);
  const notice = root.appendChild(h("div", { class: "notice unsaved", hidden: true }, UNSAVED));
  model.on("msg:custom", ({ kind, number }) => {
    if (kind !== "still") return;
    setTimeout(() => {
      const shown = document.querySelector(`.ndviz-still-${model.get("_uid")}`)?.getAttribute("data-number");
      notice.hidden = !shown || Number(shown) >= number;
    }, 1000);
  });
}

/**
 * Returns a button that copies text, and says whether it did.
 * @param {() => string} text
 * @param {string} [label]
 */
export function copyButton(text, label = "Copy") {
  const button = h("button", { type: "button", "aria-live": "polite" }, label);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser refused. Select the text instead.";
    }
    setTimeout(() => (button.textContent = label), 1500);
  });
  return button;
}
