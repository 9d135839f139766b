import { h, mount, watchKernel } from "../dom.js";
import { createLayers } from "./layers.js";
import { createSettings } from "./settings.js";
import { Caster } from "./volume.js";
import { Link } from "./link.js";
import { createNotices, createReadouts } from "./notices.js";
import { clamp, listenForPointing, listenForTurning } from "./pointing.js";
import { createProfile } from "./profile.js";
import { createSliders } from "./sliders.js";
import { createStage, onChange } from "./stage.js";
import { createToolbar } from "./toolbar.js";
/** @import {Model} from "../dom.js" */

const HELP =
  "Click to place the cursor. Drag to select, to pan once zoomed, or to turn a volume. Double-click or Ctrl+wheel to zoom. " +
  "Keys on the picture: arrows move or turn (Ctrl: further; Shift: select), + − 0 zoom, Page Up and Page Down step, Esc clears.";
// What the notebook's own bars and this widget's controls leave of the window's height.
const CHROME_HEIGHT = 340;
// The room for the layers beside the picture, as in explorer.css.
const ASIDE = 300;
const MIN_WITH_ASIDE = 830;

/**
 * @param {{model: Pick<Model, "get" | "on" | "off" | "send">, el: HTMLElement}} view
 * @param {boolean} [isSaved] Whether this is a saved page, which has no kernel.
 */
export function render({ model, el }, isSaved = false) {
  const root = mount(el, "", `ndviz-explorer${isSaved ? " saved" : ""}`, "slice explorer");
  el.style.minWidth = "0";
  const link = new Link(model, update);
  const tool = { selecting: false, sketch: null };
  const caster = new Caster();
  const stage = createStage(link, caster);
  const notices = createNotices(link);
  const parts = [createToolbar(link), createSliders(link), createReadouts(link, stage.surface), createLayers(link), notices];
  const panels = [createSettings(link, tool), createProfile(link)];
  const [toolbar, sliders, readouts, layers] = parts.map((part) => part.element);
  const head = h("div");
  const more = h(
    "details",
    { class: "live", ontoggle: update },
    h("summary", {}, "colours, profile and keys"),
    ...panels.map((panel) => panel.element),
    h("div", { class: "help quiet" }, HELP),
  );
  const main = h("div", { class: "main" }, stage.element, sliders, readouts);
  const body = h("div", { hidden: true }, toolbar, h("div", { class: "columns" }, main, layers));
  const foot = h("div", { hidden: true }, notices.jobs, more);
  root.append(head, body, notices.element, foot);
  if (!isSaved) watchKernel(model, root);

  Object.assign(stage.surface, { tabIndex: 0, role: "application", ariaLabel: "picture", ariaDescription: HELP });
  listenForTurning(link, stage.surface);
  listenForPointing(link, stage.surface, tool, isSaved);
  /** @type {(markup: string) => void} */
  const showHead = onChange((markup) => (head.innerHTML = markup));
  /** @type {(hasProfile: boolean) => void} */
  const revealProfile = onChange((hasProfile) => (more.open ||= hasProfile));

  const measureAgain = onChange(measure);

  function update() {
    const { controls } = link;
    if (controls) {
      // Until the kernel has answered, the still picture above is the better one.
      root.classList.add(`ndviz-live-${model.get("_uid")}`);
      root.style.width = controls.fills ? "100%" : `${controls.settings.width}px`;
      el.style.flex = controls.fills ? "1 1 0" : "";
      root.dataset.view = controls.settings.view;
      showHead(controls.head);
      body.hidden = foot.hidden = "blank" in link.status;
      revealProfile(Boolean(link.status.profile));
    }
    stage.update(tool.sketch);
    for (const part of more.open ? [...parts, ...panels] : parts) part.update();
    measureAgain([layers.hasChildNodes(), caster.isUsable]);
  }

  /** @type {(screen: unknown[]) => void} */
  const reportScreen = onChange((screen) => link.act(["screen", ...screen], "screen"));
  let height = 0;
  function measure() {
    // Measured once: where the output has a frame to itself, the window grows with the widget.
    height ||= clamp(innerHeight - CHROME_HEIGHT, 288, 900);
    const aside = layers.hasChildNodes() && root.clientWidth >= MIN_WITH_ASIDE ? ASIDE : 0;
    if (root.clientWidth) reportScreen([height, root.clientWidth - aside, devicePixelRatio, caster.isUsable]);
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
    caster.close();
  };
}

export default { render: (/** @type {Parameters<typeof render>[0]} */ view) => render(view) };
