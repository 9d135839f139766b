import { h, mount } from "../dom.js";
import { createColours } from "./colours.js";
import { Link } from "./link.js";
import { createNotices, createReadouts } from "./notices.js";
import { clamp, listenForPointing } from "./pointing.js";
import { createProfile } from "./profile.js";
import { createSliders } from "./sliders.js";
import { createStage, onChange } from "./stage.js";
import { createToolbar } from "./toolbar.js";
/** @import {Model} from "../dom.js" */

const HELP =
  "Click to place the cursor. Drag to select or, once zoomed, to pan. Double-click or Ctrl+wheel to zoom. " +
  "Keys on the picture: arrows move (Ctrl: further; Shift: select), + − 0 zoom, Page Up and Page Down step, Esc clears.";
// What the notebook's own bars and this widget's controls leave of the window's height.
const CHROME_HEIGHT = 370;

/**
 * @param {{model: Pick<Model, "get" | "on" | "off" | "send">, el: HTMLElement}} view
 * @param {boolean} [isSaved] Whether this is a saved page, which has only its sliders.
 */
export function render({ model, el }, isSaved = false) {
  const root = mount(el, "", `ndviz-explorer${isSaved ? " saved" : ""}`, "slice explorer");
  el.style.minWidth = "0";
  const link = new Link(model, update);
  const tool = { selecting: false, sketch: null };
  const stage = createStage(link);
  const notices = createNotices(link);
  const parts = [createSliders(link), createToolbar(link, tool), createReadouts(link), notices];
  const panels = [createColours(link), createProfile(link)];
  const [sliders, toolbar, readouts] = parts.map((part) => part.element);
  const head = h("div");
  const more = h(
    "details",
    { class: "live", ontoggle: update },
    h("summary", {}, "colours, profile and keys"),
    ...panels.map((panel) => panel.element),
    h("div", { class: "help quiet" }, HELP),
  );
  const above = h("div", { hidden: true }, sliders, toolbar);
  const below = h("div", { hidden: true }, stage.element, readouts, notices.jobs, more);
  root.append(head, above, notices.element, below);

  if (!isSaved) {
    Object.assign(stage.surface, { tabIndex: 0, role: "application", ariaLabel: "picture", ariaDescription: HELP });
    listenForPointing(link, stage.surface, tool, update);
  }
  /** @type {(markup: string) => void} */
  const showHead = onChange((markup) => (head.innerHTML = markup));
  /** @type {(hasProfile: boolean) => void} */
  const revealProfile = onChange((hasProfile) => (more.open ||= hasProfile));

  function update() {
    const { controls } = link;
    if (controls) {
      // Until the kernel has answered, the still picture above is the better one.
      root.classList.add(`ndviz-live-${model.get("_uid")}`);
      root.style.width = `${controls.settings.width}px`;
      showHead(controls.head);
      above.hidden = below.hidden = "blank" in link.status;
      revealProfile(Boolean(link.status.profile));
    }
    stage.update(tool.sketch);
    for (const part of more.open ? [...parts, ...panels] : parts) part.update();
  }

  /** @type {(screen: number[]) => void} */
  const reportScreen = onChange((screen) => link.act(["screen", ...screen], "screen"));
  let height = 0;
  function measure() {
    // Measured once: where the output has a frame to itself, the window grows with the widget.
    height ||= clamp(innerHeight - CHROME_HEIGHT, 288, 512);
    if (root.clientWidth) reportScreen([height, root.clientWidth, devicePixelRatio]);
  }
  const observer = new ResizeObserver(measure);
  observer.observe(root);
  // The browser's zoom, or a move to a projector, changes the density but not the widget's size.
  const ended = new AbortController();
  function watchDensity() {
    const listener = () => (measure(), watchDensity());
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", listener, { once: true, signal: ended.signal });
  }
  watchDensity();
  return () => {
    ended.abort();
    observer.disconnect();
    link.close();
  };
}

export default { render: (/** @type {Parameters<typeof render>[0]} */ view) => render(view) };
