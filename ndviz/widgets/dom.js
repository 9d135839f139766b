/**
 * The part of anywidget's model that the explorers use.
 * @typedef {object} Model
 * @property {(name: string) => any} get
 * @property {(name: string, value: any) => void} set
 * @property {() => void} save_changes
 * @property {(event: string, listener: (...args: any[]) => void) => void} on
 * @property {(event: string, listener: (...args: any[]) => void) => void} off
 * @property {(content: any) => void} send
 */

/**
 * Make an element. A string child is always text, never markup.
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
 * Such as Ctrl+S and Shift+Enter.
 * @param {KeyboardEvent} event
 */
function isForNotebook({ key, ctrlKey, metaKey, shiftKey }) {
  return key === "Enter" ? ctrlKey || metaKey || shiftKey : (ctrlKey || metaKey) && !key.startsWith("Arrow");
}

/**
 * Stop the notebook from taking keys as its shortcuts: "x" on a button would cut the cell.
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
  root.addEventListener("keydown", (event) => isForNotebook(event) || event.stopPropagation());
}

/**
 * Add an explorer's root element, which also hides the still picture above it.
 * @param {HTMLElement} parent
 * @param {string} uid Or "" to leave the still picture in sight.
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
 * A button that copies text, and says whether it did.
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
      button.textContent = "The browser refused: select the text";
    }
    setTimeout(() => (button.textContent = label), 1500);
  });
  return button;
}
